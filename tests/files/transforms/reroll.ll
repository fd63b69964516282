; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after reroll
; Three like statements become three times the lanes.

define void @f(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %mul = mul nuw nsw i64 %i.0, 3
  %arrayidx = getelementptr inbounds nuw float, ptr %b, i64 %mul
  %0 = load float, ptr %arrayidx, align 4
  %add = fadd float %0, 1.000000e+00
  %arrayidx2 = getelementptr inbounds nuw float, ptr %a, i64 %mul
  store float %add, ptr %arrayidx2, align 4
  %add4 = add nuw nsw i64 %mul, 1
  %arrayidx5 = getelementptr inbounds nuw float, ptr %b, i64 %add4
  %1 = load float, ptr %arrayidx5, align 4
  %add6 = fadd float %1, 1.000000e+00
  %arrayidx9 = getelementptr inbounds nuw float, ptr %a, i64 %add4
  store float %add6, ptr %arrayidx9, align 4
  %add11 = add nuw nsw i64 %mul, 2
  %arrayidx12 = getelementptr inbounds nuw float, ptr %b, i64 %add11
  %2 = load float, ptr %arrayidx12, align 4
  %add13 = fadd float %2, 1.000000e+00
  %arrayidx16 = getelementptr inbounds nuw float, ptr %a, i64 %add11
  store float %add13, ptr %arrayidx16, align 4
  %inc = add nuw nsw i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret void
}
