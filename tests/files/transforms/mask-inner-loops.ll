; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after mask-inner-loops
; The first inner loop is uniform. The lanes of the second finish at different times.

define void @uniform(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %do.body.preheader
do.body.preheader:
  %i.010 = phi i64 [ 0, %entry ], [ %inc4, %do.end ]
  %invariant.gep = getelementptr inbounds nuw float, ptr %a, i64 %i.010
  br label %do.body
for.cond.cleanup:
  ret void
do.body:
  %s.0 = phi float [ %add1, %do.body ], [ 0.000000e+00, %do.body.preheader ]
  %j.0 = phi i64 [ %inc, %do.body ], [ 0, %do.body.preheader ]
  %.idx = shl nsw i64 %j.0, 8
  %gep = getelementptr inbounds nuw i8, ptr %invariant.gep, i64 %.idx
  %0 = load float, ptr %gep, align 4
  %add1 = fadd float %s.0, %0
  %inc = add nuw nsw i64 %j.0, 1
  %cmp2.not = icmp eq i64 %inc, %n
  br i1 %cmp2.not, label %do.end, label %do.body
do.end:
  %arrayidx3 = getelementptr inbounds nuw float, ptr %b, i64 %i.010
  store float %add1, ptr %arrayidx3, align 4
  %inc4 = add nuw nsw i64 %i.010, 1
  %exitcond.not = icmp eq i64 %inc4, 64
  br i1 %exitcond.not, label %for.cond.cleanup, label %do.body.preheader
}

define void @divergent(ptr noalias %a) {
entry:
  br label %for.body
for.cond.cleanup:
  ret void
for.body:
  %i.09 = phi i64 [ 0, %entry ], [ %inc, %do.end ]
  %arrayidx = getelementptr inbounds nuw float, ptr %a, i64 %i.09
  %0 = load float, ptr %arrayidx, align 4
  br label %do.body
do.body:
  %x.0 = phi float [ %0, %for.body ], [ %mul, %do.body ]
  %mul = fmul float %x.0, 5.000000e-01
  %cmp1 = fcmp ogt float %mul, 1.000000e+00
  br i1 %cmp1, label %do.body, label %do.end
do.end:
  store float %mul, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, 64
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
