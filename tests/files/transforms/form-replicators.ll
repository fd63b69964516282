; vplan dump --target x86-64-v3 --force-vf 2 --force-uf 1 --tail scalar --verify-each --after form-replicators
; A load, the arithmetic on it and a store share one branch for each lane.

define void @f(ptr noalias %o, ptr noalias %a, ptr noalias %table, i64 %n) {
entry:
  %cmp6 = icmp sgt i64 %n, 0
  br i1 %cmp6, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.07 = phi i64 [ %inc, %for.inc ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i8, ptr %a, i64 %i.07
  %0 = load i8, ptr %arrayidx, align 1
  %tobool.not = icmp eq i8 %0, 0
  br i1 %tobool.not, label %for.inc, label %if.then
if.then:
  %idxprom = zext i8 %0 to i64
  %arrayidx2 = getelementptr inbounds nuw i8, ptr %table, i64 %idxprom
  %1 = load i8, ptr %arrayidx2, align 1
  %mul = mul nuw nsw i64 %i.07, 3
  %arrayidx3 = getelementptr inbounds nuw i8, ptr %o, i64 %mul
  %2 = load i8, ptr %arrayidx3, align 1
  %add = add i8 %2, %1
  store i8 %add, ptr %arrayidx3, align 1
  br label %for.inc
for.inc:
  %inc = add nuw nsw i64 %i.07, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
