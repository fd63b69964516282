; vplan opt --target x86-64-v3 --force-vf 4 --remarks text -o /dev/null
; On Windows the library stores the quotient, so its call has an effect.

define void @f(ptr noalias %out, ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %slot = alloca [2 x double], align 8
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds double, ptr %a, i64 %i
  %x = load double, ptr %at, align 8
  call void @__divdc3(ptr sret([2 x double]) %slot, double %x, double 1.0, double 2.0, double 3.0)
  %real = load double, ptr %slot, align 8
  %to = getelementptr inbounds double, ptr %out, i64 %i
  store double %real, ptr %to, align 8
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %end, label %loop
end:
  ret void
}

declare void @__divdc3(ptr, double, double, double, double)
