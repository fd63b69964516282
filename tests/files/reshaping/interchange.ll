; vplan dump --target x86-64-v3 --force-vf 8 --force-uf 1 --tail scalar --verify-each
; The first nest loads again what it has carried. The second has sums, and rows too short to keep them in memory.

define void @sweep(ptr noalias %a, ptr noalias %b) {
entry:
  br label %for.cond1.preheader
for.cond1.preheader:
  %j.011 = phi i64 [ 0, %entry ], [ %inc11, %for.cond.cleanup3 ]
  %invariant.gep = getelementptr inbounds nuw float, ptr %b, i64 %j.011
  br label %for.body4
for.cond.cleanup:
  ret void
for.cond.cleanup3:
  %inc11 = add nuw nsw i64 %j.011, 1
  %exitcond12.not = icmp eq i64 %inc11, 512
  br i1 %exitcond12.not, label %for.cond.cleanup, label %for.cond1.preheader
for.body4:
  %i.010 = phi i64 [ 1, %for.cond1.preheader ], [ %inc, %for.body4 ]
  %0 = getelementptr [512 x float], ptr %a, i64 %i.010
  %arrayidx = getelementptr i8, ptr %0, i64 -2048
  %arrayidx5 = getelementptr inbounds nuw float, ptr %arrayidx, i64 %j.011
  %1 = load float, ptr %arrayidx5, align 4
  %gep = getelementptr inbounds nuw [512 x float], ptr %invariant.gep, i64 %i.010
  %2 = load float, ptr %gep, align 4
  %mul = fmul float %1, %2
  %arrayidx9 = getelementptr inbounds nuw float, ptr %0, i64 %j.011
  store float %mul, ptr %arrayidx9, align 4
  %inc = add nuw nsw i64 %i.010, 1
  %exitcond.not = icmp eq i64 %inc, 512
  br i1 %exitcond.not, label %for.cond.cleanup3, label %for.body4
}

define void @sums(ptr noalias %a, ptr noalias %b) {
entry:
  br label %for.cond1.preheader
for.cond1.preheader:
  %j.09 = phi i64 [ 0, %entry ], [ %inc8, %for.cond.cleanup3 ]
  %invariant.gep = getelementptr inbounds nuw float, ptr %b, i64 %j.09
  br label %for.body4
for.cond.cleanup:
  ret void
for.cond.cleanup3:
  %add.lcssa = phi float [ %add, %for.body4 ]
  %arrayidx6 = getelementptr inbounds nuw float, ptr %a, i64 %j.09
  store float %add.lcssa, ptr %arrayidx6, align 4
  %inc8 = add nuw nsw i64 %j.09, 1
  %exitcond10.not = icmp eq i64 %inc8, 512
  br i1 %exitcond10.not, label %for.cond.cleanup, label %for.cond1.preheader
for.body4:
  %i.08 = phi i64 [ 0, %for.cond1.preheader ], [ %inc, %for.body4 ]
  %s.07 = phi float [ 0.000000e+00, %for.cond1.preheader ], [ %add, %for.body4 ]
  %gep = getelementptr inbounds nuw [512 x float], ptr %invariant.gep, i64 %i.08
  %0 = load float, ptr %gep, align 4
  %add = fadd float %s.07, %0
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, 512
  br i1 %exitcond.not, label %for.cond.cleanup3, label %for.body4
}
