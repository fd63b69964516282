; vplan opt --target x86-64-v3 --verify-each --remarks text

; The copy for short runs has the arm for the last iteration too, which no span has.
define void @edges(ptr %a, ptr %b, i64 %n) {
entry:
  %cmp19 = icmp sgt i64 %n, 1
  br i1 %cmp19, label %for.body.lr.ph, label %for.cond.cleanup
for.body.lr.ph:
  %sub = add nsw i64 %n, -1
  %at = getelementptr inbounds nuw float, ptr %b, i64 %sub
  br label %for.body
for.cond.cleanup:
  ret void
for.body:
  %i.020 = phi i64 [ 1, %for.body.lr.ph ], [ %inc, %for.inc ]
  %cmp1 = icmp sge i64 %i.020, %sub
  br i1 %cmp1, label %if.then, label %if.else
if.then:
  %0 = load float, ptr %at, align 4
  br label %for.inc
if.else:
  %1 = getelementptr float, ptr %b, i64 %i.020
  %at4 = getelementptr i8, ptr %1, i64 -4
  %2 = load float, ptr %at4, align 4
  %at5 = getelementptr inbounds nuw i8, ptr %1, i64 4
  %3 = load float, ptr %at5, align 4
  %add6 = fadd float %2, %3
  %mul = fmul float %add6, 5.000000e-01
  br label %for.inc
for.inc:
  %mul.sink = phi float [ %0, %if.then ], [ %mul, %if.else ]
  %4 = getelementptr inbounds nuw float, ptr %a, i64 %i.020
  store float %mul.sink, ptr %4, align 4
  %inc = add nuw nsw i64 %i.020, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
