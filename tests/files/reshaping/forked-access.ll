; vplan dump --target x86-64-v3 --force-vf 8 --force-uf 1 --tail scalar --verify-each
; A load from one of two arrays becomes two masked loads.

define void @pick(ptr noalias %a, ptr %b, ptr %c, i64 %n) {
entry:
  %cmp9 = icmp sgt i64 %n, 0
  br i1 %cmp9, label %for.body.preheader, label %for.cond.cleanup
for.body.preheader:
  br label %for.body
for.cond.cleanup.loopexit:
  br label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.010 = phi i64 [ %inc, %for.body ], [ 0, %for.body.preheader ]
  %arrayidx = getelementptr inbounds nuw float, ptr %a, i64 %i.010
  %0 = load float, ptr %arrayidx, align 4
  %cmp1 = fcmp ogt float %0, 0.000000e+00
  %b.c = select i1 %cmp1, ptr %b, ptr %c
  %.pn.in = getelementptr inbounds nuw float, ptr %b.c, i64 %i.010
  %.pn = load float, ptr %.pn.in, align 4
  %storemerge = fadd float %0, %.pn
  store float %storemerge, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.010, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup.loopexit, label %for.body
}
