; vplan dump --target x86-64-v3 --force-uf 1 --tail scalar --verify-each --force-vf 8 --after unroll-rows

; Four rounds of the inner loop store one record in each lane's row.
define void @transpose(ptr noalias %out, ptr noalias %in, i64 range(i64 16, 4096) %h) {
entry:
  br label %do.body.preheader
do.body.preheader:
  %x.012 = phi i64 [ 0, %entry ], [ %inc5, %do.end ]
  %invariant.gep = getelementptr inbounds nuw i32, ptr %in, i64 %x.012
  %mul1 = mul nsw i64 %x.012, %h
  %0 = getelementptr i32, ptr %out, i64 %mul1
  br label %do.body
for.cond.cleanup:
  ret void
do.body:
  %y.0 = phi i64 [ %inc, %do.body ], [ 0, %do.body.preheader ]
  %.idx = shl nsw i64 %y.0, 8
  %gep = getelementptr inbounds nuw i8, ptr %invariant.gep, i64 %.idx
  %1 = load i32, ptr %gep, align 4
  %at3 = getelementptr i32, ptr %0, i64 %y.0
  store i32 %1, ptr %at3, align 4
  %inc = add nuw nsw i64 %y.0, 1
  %cmp4.not = icmp eq i64 %inc, %h
  br i1 %cmp4.not, label %do.end, label %do.body
do.end:
  %inc5 = add nuw nsw i64 %x.012, 1
  %exitcond.not = icmp eq i64 %inc5, 64
  br i1 %exitcond.not, label %for.cond.cleanup, label %do.body.preheader
}
