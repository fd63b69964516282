; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after share
; The load and the store of one place share its address.

define void @f(ptr noalias %o, ptr noalias %p, ptr noalias %a, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.08 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %o, i64 %i.08
  %0 = load i32, ptr %arrayidx, align 4
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %p, i64 %i.08
  store i32 %0, ptr %arrayidx1, align 4
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %a, i64 %i.08
  %1 = load i32, ptr %arrayidx2, align 4
  store i32 %1, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
