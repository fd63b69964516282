; vplan dump --target x86-64-v3 --force-vf 8 --force-uf 1 --tail scalar --verify-each --after bypass-masks
; A masked store of bytes has a plain twin.

define void @f(ptr noalias %o, ptr noalias %a, i64 %n) {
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
  %arrayidx2 = getelementptr inbounds nuw i8, ptr %o, i64 %i.07
  store i8 %0, ptr %arrayidx2, align 1
  br label %for.inc
for.inc:
  %inc = add nuw nsw i64 %i.07, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
