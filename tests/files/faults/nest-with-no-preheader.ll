; vplan explain --target x86-64-v3
; The outer loop is entered straight from its guard. It is vectorized all the same.

define void @f(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %outer, label %exit
outer:
  %j = phi i64 [ 0, %entry ], [ %j.next, %latch ]
  br label %inner
inner:
  %i = phi i64 [ 0, %outer ], [ %i.next, %inner ]
  %sum = phi float [ 0.0, %outer ], [ %sum.next, %inner ]
  %at = getelementptr [64 x float], ptr %a, i64 %i, i64 %j
  %x = load float, ptr %at
  %sum.next = fadd float %sum, %x
  %i.next = add i64 %i, 1
  %more = icmp ne i64 %i.next, 50
  br i1 %more, label %inner, label %latch
latch:
  %to = getelementptr float, ptr %b, i64 %j
  store float %sum.next, ptr %to
  %j.next = add i64 %j, 1
  %again = icmp ne i64 %j.next, %n
  br i1 %again, label %outer, label %exit
exit:
  ret void
}
