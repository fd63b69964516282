; vplan dump --target x86-64-v3 --force-uf 1 --tail scalar --verify-each --force-vf 4

; One check before the nest stands for all of the inner loop's.
define range(i32 0, 2) i32 @columns(ptr noalias %out, ptr noalias %in, i64 %length) {
entry:
  br label %for.cond1.preheader
for.cond1.preheader:
  %x.036 = phi i64 [ 0, %entry ], [ %inc13, %for.inc12 ]
  br label %for.body4
for.body4:
  %y.035 = phi i64 [ 0, %for.cond1.preheader ], [ %inc, %if.end ]
  %s.034 = phi float [ 0.000000e+00, %for.cond1.preheader ], [ %add8, %if.end ]
  %mul = shl nuw nsw i64 %y.035, 6
  %add = add nuw nsw i64 %mul, %x.036
  %cmp5.not = icmp ult i64 %add, %length
  br i1 %cmp5.not, label %if.end, label %cleanup14
if.end:
  %at = getelementptr inbounds nuw float, ptr %in, i64 %add
  %0 = load float, ptr %at, align 4
  %add8 = fadd float %s.034, %0
  %inc = add nuw nsw i64 %y.035, 1
  %exitcond = icmp eq i64 %inc, 50
  br i1 %exitcond, label %for.inc12, label %for.body4
for.inc12:
  %at9 = getelementptr inbounds nuw float, ptr %out, i64 %x.036
  store float %add8, ptr %at9, align 4
  %inc13 = add nuw nsw i64 %x.036, 1
  %exitcond38.not = icmp eq i64 %inc13, 64
  br i1 %exitcond38.not, label %cleanup14, label %for.cond1.preheader
cleanup14:
  %1 = phi i32 [ 1, %for.body4 ], [ 0, %for.inc12 ]
  ret i32 %1
}
