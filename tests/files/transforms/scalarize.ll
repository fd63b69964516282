; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after scalarize
; With no gather, the codes and the addresses are scalars too. A guarded invariant load runs once.

define void @lookup(ptr noalias %o, ptr noalias %code, ptr noalias %table, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i8, ptr %code, i64 %i.05
  %0 = load i8, ptr %arrayidx, align 1
  %idxprom = zext i8 %0 to i64
  %arrayidx1 = getelementptr inbounds nuw float, ptr %table, i64 %idxprom
  %1 = load float, ptr %arrayidx1, align 4
  %mul = fmul float %1, 2.000000e+00
  %arrayidx2 = getelementptr inbounds nuw float, ptr %o, i64 %i.05
  store float %mul, ptr %arrayidx2, align 4
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @halves(ptr noalias %o, ptr noalias %a, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %shr = lshr i64 %n, %i.05
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %shr
  %0 = load i32, ptr %arrayidx, align 4
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %o, i64 %i.05
  store i32 %0, ptr %arrayidx1, align 4
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @once(ptr noalias %o, ptr noalias %a, ptr noalias %k, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.05 = phi i64 [ %inc, %cond.end ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.05
  %0 = load i32, ptr %arrayidx, align 4
  %cmp1 = icmp sgt i32 %0, 0
  br i1 %cmp1, label %cond.true, label %cond.end
cond.true:
  %1 = load i32, ptr %k, align 4
  br label %cond.end
cond.end:
  %cond = phi i32 [ %1, %cond.true ], [ 0, %for.body ]
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %o, i64 %i.05
  store i32 %cond, ptr %arrayidx2, align 4
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
