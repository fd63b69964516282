; vplan opt --target x86-64-v3 --force-vf 16 --force-uf 1 --tail scalar
target triple = "x86_64-unknown-linux-gnu"

; Alpha is a constant, and goes through a fence before it joins the other fields.
define void @opaque(ptr noalias %out, ptr %y, i64 %n) {
entry:
  %cmp31 = icmp sgt i64 %n, 0
  br i1 %cmp31, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.032 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %at = getelementptr inbounds nuw i8, ptr %y, i64 %i.032
  %0 = load i8, ptr %at, align 1
  %add = add i8 %0, 1
  %mul = shl nsw i64 %i.032, 2
  %at2 = getelementptr inbounds nuw i8, ptr %out, i64 %mul
  store i8 %add, ptr %at2, align 1
  %1 = xor i8 %0, 2
  %at8 = getelementptr inbounds nuw i8, ptr %at2, i64 1
  store i8 %1, ptr %at8, align 1
  %2 = lshr i8 %0, 1
  %at14 = getelementptr inbounds nuw i8, ptr %at2, i64 2
  store i8 %2, ptr %at14, align 1
  %at17 = getelementptr inbounds nuw i8, ptr %at2, i64 3
  store i8 -1, ptr %at17, align 1
  %inc = add nuw nsw i64 %i.032, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
