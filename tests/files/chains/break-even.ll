; vplan opt --target x86-64-v3 --remarks text

; The checks take longer than a few iterations, so short runs stay scalar though the narrowest stage could take them.
define void @many(ptr %a, ptr %b, ptr %c, ptr %d, ptr %e, ptr %f, i64 %n) {
entry:
  %cmp15 = icmp sgt i64 %n, 0
  br i1 %cmp15, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.016 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %mul = shl nuw nsw i64 %i.016, 1
  %at = getelementptr inbounds nuw i32, ptr %d, i64 %mul
  %0 = load i32, ptr %at, align 4
  %at1 = getelementptr inbounds nuw i32, ptr %a, i64 %i.016
  store i32 %0, ptr %at1, align 4
  %at3 = getelementptr inbounds nuw i32, ptr %e, i64 %mul
  %1 = load i32, ptr %at3, align 4
  %at4 = getelementptr inbounds nuw i32, ptr %b, i64 %i.016
  store i32 %1, ptr %at4, align 4
  %at6 = getelementptr inbounds nuw i32, ptr %f, i64 %mul
  %2 = load i32, ptr %at6, align 4
  %at7 = getelementptr inbounds nuw i32, ptr %c, i64 %i.016
  store i32 %2, ptr %at7, align 4
  %inc = add nuw nsw i64 %i.016, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
