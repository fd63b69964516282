; vplan dump --target x86-64-v3 --force-uf 1 --tail scalar --verify-each --force-vf 8 --after pack-bits

; The mask goes into the word as it is.
define i64 @word(ptr %a, i32 %k) {
entry:
  br label %for.body
for.cond.cleanup:
  ret i64 %or
for.body:
  %i.08 = phi i64 [ 0, %entry ], [ %inc, %for.body ]
  %w.07 = phi i64 [ 0, %entry ], [ %or, %for.body ]
  %at = getelementptr inbounds nuw i32, ptr %a, i64 %i.08
  %0 = load i32, ptr %at, align 4
  %cmp1 = icmp sgt i32 %0, %k
  %conv2 = zext i1 %cmp1 to i64
  %shl = shl nuw i64 %conv2, %i.08
  %or = or i64 %shl, %w.07
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, 64
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
