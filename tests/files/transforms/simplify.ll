; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after simplify
; A comparison and a select become a minimum, if the flags allow it.

define nofpclass(nan inf) float @f(ptr %a, float nofpclass(nan inf) %m, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %m.addr.0.lcssa = phi float [ %m, %entry ], [ %.m.addr.0, %for.body ]
  ret float %m.addr.0.lcssa
for.body:
  %i.09 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %m.addr.08 = phi float [ %.m.addr.0, %for.body ], [ %m, %entry ]
  %arrayidx = getelementptr inbounds nuw float, ptr %a, i64 %i.09
  %0 = load float, ptr %arrayidx, align 4
  %.m.addr.0 = call nnan ninf nsz float @llvm.minnum.f32(float %0, float %m.addr.08)
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

declare float @llvm.minnum.f32(float, float)
