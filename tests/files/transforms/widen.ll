; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after widen
; A load from an invariant address is uniform, a backward one is reversed, and a division that may trap waits.

define void @f(ptr noalias %o, ptr noalias %a, ptr noalias %k, i64 %n) {
entry:
  %cmp10 = icmp sgt i64 %n, 0
  br i1 %cmp10, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.011 = phi i64 [ %inc, %cond.end ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.011
  %0 = load i32, ptr %arrayidx, align 4
  %cmp1 = icmp sgt i32 %0, 0
  br i1 %cmp1, label %cond.true, label %cond.false
cond.true:
  %sub = sub nsw i64 %n, %i.011
  %arrayidx2 = getelementptr inbounds i32, ptr %a, i64 %sub
  %1 = load i32, ptr %arrayidx2, align 4
  %2 = load i32, ptr %k, align 4
  %div = sdiv i32 %1, %2
  br label %cond.end
cond.false:
  %.nonneg = sub i32 0, %0
  %div49 = udiv i32 %.nonneg, 3
  %div49.neg = sub nsw i32 0, %div49
  br label %cond.end
cond.end:
  %cond = phi i32 [ %div, %cond.true ], [ %div49.neg, %cond.false ]
  %arrayidx5 = getelementptr inbounds nuw i32, ptr %o, i64 %i.011
  store i32 %cond, ptr %arrayidx5, align 4
  %inc = add nuw nsw i64 %i.011, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
