; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after sink-stores
; The running total is stored once, after the loop.

define void @f(ptr %cell, ptr %a, i64 %n) {
entry:
  %cmp3 = icmp sgt i64 %n, 0
  br i1 %cmp3, label %for.body.lr.ph, label %for.cond.cleanup
for.body.lr.ph:
  %cell.promoted = load i32, ptr %cell, align 4
  br label %for.body
for.cond.cleanup:
  ret void
for.body:
  %add5 = phi i32 [ %cell.promoted, %for.body.lr.ph ], [ %add, %for.body ]
  %i.04 = phi i64 [ 0, %for.body.lr.ph ], [ %inc, %for.body ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.04
  %0 = load i32, ptr %arrayidx, align 4
  %add = add i32 %add5, %0
  store i32 %add, ptr %cell, align 4
  %inc = add nuw nsw i64 %i.04, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
