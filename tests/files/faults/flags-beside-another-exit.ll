; vplan check --target x86-64-v3 --verify-each --inputs 60 --force-vf 4 --force-uf 1 --tail scalar
; With a bound of -1 the latch never leaves. That is well defined, since the first exit comes before the counter wraps.

define void @f(ptr noalias %a, i8 %stop, i8 %x) {
entry:
  %bound = or i8 %x, -2
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %latch ]
  %wide = zext i8 %i to i64
  %at = getelementptr i8, ptr %a, i64 %wide
  store i8 %i, ptr %at
  %even = and i8 %stop, 126
  %done = icmp eq i8 %i, %even
  br i1 %done, label %exit, label %latch
latch:
  %next = add nuw i8 %i, 2
  %more = icmp ule i8 %next, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
