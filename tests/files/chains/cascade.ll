; vplan opt --target x86-64-v3 --verify-each --force-vf 4 --force-uf 2 --force-epilogue-vf 2
; One check serves every stage, and the sum and the delayed value resume from any of them.

define i32 @f(ptr %o, ptr %a, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %s.0.lcssa = phi i32 [ 0, %entry ], [ %add, %for.body ]
  ret i32 %s.0.lcssa
for.body:
  %s.010 = phi i32 [ %add, %for.body ], [ 0, %entry ]
  %i.09 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %p.08 = phi i32 [ %0, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.09
  %0 = load i32, ptr %arrayidx, align 4
  %sub = sub nsw i32 %0, %p.08
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %o, i64 %i.09
  store i32 %sub, ptr %arrayidx1, align 4
  %add = add nsw i32 %0, %s.010
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
