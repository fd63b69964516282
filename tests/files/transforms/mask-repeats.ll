; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail overlap --verify-each --after mask-repeats
; In an overlapping stage the sum skips the lanes that have run. The maximum need not.

define i32 @f(ptr %a, i64 %n) {
entry:
  %cmp10 = icmp sgt i64 %n, 0
  br i1 %cmp10, label %for.body, label %for.cond.cleanup
for.cond.cleanup.loopexit:
  %add.lcssa = phi i32 [ %add, %for.body ]
  %.m.0.lcssa = phi i32 [ %.m.0, %for.body ]
  %0 = xor i32 %.m.0.lcssa, %add.lcssa
  br label %for.cond.cleanup
for.cond.cleanup:
  %xor = phi i32 [ 0, %entry ], [ %0, %for.cond.cleanup.loopexit ]
  ret i32 %xor
for.body:
  %i.013 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %m.012 = phi i32 [ %.m.0, %for.body ], [ 0, %entry ]
  %s.011 = phi i32 [ %add, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.013
  %1 = load i32, ptr %arrayidx, align 4
  %add = add i32 %1, %s.011
  %.m.0 = call i32 @llvm.umax.i32(i32 %1, i32 %m.012)
  %inc = add nuw nsw i64 %i.013, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup.loopexit, label %for.body
}

declare i32 @llvm.umax.i32(i32, i32)
