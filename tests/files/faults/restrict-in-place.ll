; vplan opt --target x86-64-v3 --force-vf 8 --force-uf 1 --tail overlap --verify-each
; The overlapping stage checks that the arrays are apart, although noalias promises it.

define void @f(ptr noalias %o, ptr %a, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.05
  %0 = load i32, ptr %arrayidx, align 4
  %mul = mul nsw i32 %0, 3
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %o, i64 %i.05
  store i32 %mul, ptr %arrayidx1, align 4
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
