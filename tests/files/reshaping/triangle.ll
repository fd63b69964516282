; vplan dump --target x86-64-v3 --force-vf 8 --force-uf 1 --tail scalar --verify-each
; Each lane joins the inner loop one row after the lane before it.

define void @lower_sums(ptr noalias %a, ptr %b) {
entry:
  br label %for.cond1.preheader
for.cond1.preheader:
  %j.010 = phi i64 [ 0, %entry ], [ %inc8, %for.cond.cleanup3 ]
  %invariant.gep = getelementptr inbounds nuw float, ptr %b, i64 %j.010
  br label %for.body4
for.cond.cleanup:
  ret void
for.cond.cleanup3:
  %add.lcssa = phi float [ %add, %for.body4 ]
  %arrayidx6 = getelementptr inbounds nuw float, ptr %a, i64 %j.010
  store float %add.lcssa, ptr %arrayidx6, align 4
  %inc8 = add nuw nsw i64 %j.010, 1
  %exitcond11.not = icmp eq i64 %inc8, 64
  br i1 %exitcond11.not, label %for.cond.cleanup, label %for.cond1.preheader
for.body4:
  %i.09 = phi i64 [ %j.010, %for.cond1.preheader ], [ %inc, %for.body4 ]
  %s.08 = phi float [ 0.000000e+00, %for.cond1.preheader ], [ %add, %for.body4 ]
  %gep = getelementptr inbounds nuw [64 x float], ptr %invariant.gep, i64 %i.09
  %0 = load float, ptr %gep, align 4
  %add = fadd float %s.08, %0
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, 64
  br i1 %exitcond.not, label %for.cond.cleanup3, label %for.body4
}
