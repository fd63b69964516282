; vplan check --target x86-64-v3 --force-vf 4 --tail fold --inputs 100
; A step that is poison does no harm in a loop that runs once, so its check must not branch on it.

define void @f(ptr noalias %a, i32 %n, i32 %s) {
entry:
  %st = lshr exact i32 %s, 1
  br label %loop
loop:
  %j = phi i64 [ 0, %entry ], [ %j1, %loop ]
  %i = phi i32 [ 0, %entry ], [ %i1, %loop ]
  %p = getelementptr i32, ptr %a, i64 %j
  store i32 7, ptr %p
  %j1 = add i64 %j, 1
  %i1 = add i32 %i, %st
  %d = icmp slt i32 %i, %n
  br i1 %d, label %loop, label %exit
exit:
  ret void
}
