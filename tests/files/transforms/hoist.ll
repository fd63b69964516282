; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after hoist
; The check for overlap lets the load of the gain leave the loop.

define void @f(ptr %o, ptr %gain, i64 %n) {
entry:
  %cmp3 = icmp sgt i64 %n, 0
  br i1 %cmp3, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.04 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %0 = load float, ptr %gain, align 4
  %add = fadd float %0, 1.000000e+00
  %arrayidx = getelementptr inbounds nuw float, ptr %o, i64 %i.04
  %1 = load float, ptr %arrayidx, align 4
  %mul = fmul float %1, %add
  store float %mul, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.04, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
