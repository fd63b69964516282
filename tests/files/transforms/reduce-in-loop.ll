; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail epilogue --force-epilogue-vf 2 --verify-each --after reduce-in-loop
; A stage of one round has no vector accumulator.

define i32 @f(ptr %a, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %s.0.lcssa = phi i32 [ 0, %entry ], [ %xor, %for.body ]
  ret i32 %s.0.lcssa
for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %s.05 = phi i32 [ %xor, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.06
  %0 = load i32, ptr %arrayidx, align 4
  %xor = xor i32 %0, %s.05
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
