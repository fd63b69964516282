; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after form-exit
; A plain search takes the lane. One with a sum hands on the state from before the round.

define i64 @find(ptr %a) {
entry:
  br label %while.cond
while.cond:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %while.cond ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %cmp = icmp sgt i32 %0, 0
  %inc = add nuw nsw i64 %i.0, 1
  br i1 %cmp, label %while.cond, label %while.end
while.end:
  ret i64 %i.0
}

define i32 @sum(ptr %a) {
entry:
  %0 = load i32, ptr %a, align 4
  %cmp6 = icmp ugt i32 %0, 9
  br i1 %cmp6, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %s.0.lcssa = phi i32 [ 0, %entry ], [ %add, %for.body ]
  ret i32 %s.0.lcssa
for.body:
  %1 = phi i32 [ %2, %for.body ], [ %0, %entry ]
  %i.08 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %s.07 = phi i32 [ %add, %for.body ], [ 0, %entry ]
  %add = add i32 %1, %s.07
  %inc = add nuw nsw i64 %i.08, 1
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %inc
  %2 = load i32, ptr %arrayidx, align 4
  %cmp = icmp ugt i32 %2, 9
  br i1 %cmp, label %for.body, label %for.cond.cleanup
}
