; vplan opt --target x86-64-v3 --verify-each
; A known small count leaves no loop and no dead stage.

define void @f(ptr noalias %o, ptr noalias %a) {
entry:
  br label %for.body
for.cond.cleanup:
  ret void
for.body:
  %i.04 = phi i64 [ 0, %entry ], [ %inc, %for.body ]
  %arrayidx = getelementptr inbounds nuw float, ptr %a, i64 %i.04
  %0 = load float, ptr %arrayidx, align 4
  %arrayidx1 = getelementptr inbounds nuw float, ptr %o, i64 %i.04
  %1 = load float, ptr %arrayidx1, align 4
  %add = fadd float %0, %1
  store float %add, ptr %arrayidx1, align 4
  %inc = add nuw nsw i64 %i.04, 1
  %exitcond.not = icmp eq i64 %inc, 23
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
