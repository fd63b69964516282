; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after fold-inductions
; A truncated and scaled counter is an induction of its own.

define void @f(ptr %o, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %conv = trunc i64 %i.05 to i32
  %mul = mul i32 %conv, 40503
  %arrayidx = getelementptr inbounds nuw i32, ptr %o, i64 %i.05
  %0 = load i32, ptr %arrayidx, align 4
  %xor = xor i32 %0, %mul
  store i32 %xor, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
