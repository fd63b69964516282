; vplan dump --target x86-64-v4 --force-vf 16 --force-uf 1 --tail fold --verify-each --after mask-tail
; Accesses, the sum and the last value all heed the mask. With mask registers, the loop carries it.

define i32 @f(ptr noalias %o, ptr noalias %a, ptr noalias %last, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %s.0.lcssa = phi i32 [ 0, %entry ], [ %add, %for.body ]
  %x.0.lcssa = phi i32 [ 0, %entry ], [ %mul, %for.body ]
  store i32 %x.0.lcssa, ptr %last, align 4
  ret i32 %s.0.lcssa
for.body:
  %i.09 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %s.08 = phi i32 [ %add, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.09
  %0 = load i32, ptr %arrayidx, align 4
  %mul = mul i32 %0, 3
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %o, i64 %i.09
  store i32 %mul, ptr %arrayidx1, align 4
  %add = add i32 %mul, %s.08
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
