; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after forward-stores
; What is stored four iterations ahead is the next round's load.

define void @f(ptr %v, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %v, i64 %i.06
  %0 = load i32, ptr %arrayidx, align 4
  %mul = mul i32 %0, 3
  %add = add i32 %mul, 1
  %arrayidx2 = getelementptr inbounds nuw i8, ptr %arrayidx, i64 16
  store i32 %add, ptr %arrayidx2, align 4
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
