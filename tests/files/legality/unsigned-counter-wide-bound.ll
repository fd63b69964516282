; vplan opt --target x86-64-v3 --force-vf 16 --force-uf 1 --tail scalar

; The index is the counter of the iteration before, which may wrap. One check shows that it does not.
define i64 @f(ptr %a, i64 %n) {
entry:
  %cmp.not6 = icmp eq i64 %n, 0
  br i1 %cmp.not6, label %for.cond.cleanup, label %for.body
for.cond.cleanup:
  %s.0.lcssa = phi i64 [ 0, %entry ], [ %add, %for.body ]
  ret i64 %s.0.lcssa
for.body:
  %conv9 = phi i64 [ %conv, %for.body ], [ 0, %entry ]
  %i.08 = phi i32 [ %inc, %for.body ], [ 0, %entry ]
  %s.07 = phi i64 [ %add, %for.body ], [ 0, %entry ]
  %at = getelementptr inbounds nuw i8, ptr %a, i64 %conv9
  %0 = load i8, ptr %at, align 1
  %conv2 = zext i8 %0 to i64
  %add = add nuw nsw i64 %s.07, %conv2
  %inc = add i32 %i.08, 1
  %conv = zext i32 %inc to i64
  %cmp.not = icmp eq i64 %n, %conv
  br i1 %cmp.not, label %for.cond.cleanup, label %for.body
}
