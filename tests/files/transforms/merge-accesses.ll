; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after merge-accesses
; Three cases share one load of each operand and one store.

define void @f(ptr noalias %acc, ptr noalias %op, ptr noalias %arg, i64 %n) {
entry:
  %cmp13 = icmp sgt i64 %n, 0
  br i1 %cmp13, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.014 = phi i64 [ %inc, %for.inc ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %op, i64 %i.014
  %0 = load i32, ptr %arrayidx, align 4
  switch i32 %0, label %for.inc [
    i32 0, label %sw.bb
    i32 2, label %sw.bb3
    i32 5, label %sw.bb6
  ]
sw.bb:
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %arg, i64 %i.014
  %1 = load i32, ptr %arrayidx1, align 4
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %acc, i64 %i.014
  %2 = load i32, ptr %arrayidx2, align 4
  %add = add i32 %2, %1
  store i32 %add, ptr %arrayidx2, align 4
  br label %for.inc
sw.bb3:
  %arrayidx4 = getelementptr inbounds nuw i32, ptr %arg, i64 %i.014
  %3 = load i32, ptr %arrayidx4, align 4
  %arrayidx5 = getelementptr inbounds nuw i32, ptr %acc, i64 %i.014
  %4 = load i32, ptr %arrayidx5, align 4
  %xor = xor i32 %4, %3
  store i32 %xor, ptr %arrayidx5, align 4
  br label %for.inc
sw.bb6:
  %arrayidx7 = getelementptr inbounds nuw i32, ptr %arg, i64 %i.014
  %5 = load i32, ptr %arrayidx7, align 4
  %arrayidx8 = getelementptr inbounds nuw i32, ptr %acc, i64 %i.014
  %6 = load i32, ptr %arrayidx8, align 4
  %mul = mul i32 %6, %5
  store i32 %mul, ptr %arrayidx8, align 4
  br label %for.inc
for.inc:
  %inc = add nuw nsw i64 %i.014, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
