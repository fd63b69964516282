; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after carry-chosen
; The best element goes along with its index.

define i64 @f(ptr %a, i64 %n) {
entry:
  br label %do.body
do.body:
  %at.0 = phi i64 [ 0, %entry ], [ %at.1, %do.body ]
  %i.0 = phi i64 [ 1, %entry ], [ %inc, %do.body ]
  %arrayidx = getelementptr inbounds nuw float, ptr %a, i64 %i.0
  %0 = load float, ptr %arrayidx, align 4
  %arrayidx1 = getelementptr inbounds nuw float, ptr %a, i64 %at.0
  %1 = load float, ptr %arrayidx1, align 4
  %cmp = fcmp ogt float %0, %1
  %at.1 = select i1 %cmp, i64 %i.0, i64 %at.0
  %inc = add nuw nsw i64 %i.0, 1
  %cmp2.not = icmp eq i64 %inc, %n
  br i1 %cmp2.not, label %do.end, label %do.body
do.end:
  ret i64 %at.1
}
