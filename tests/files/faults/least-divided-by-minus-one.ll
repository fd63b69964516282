; vplan check --target x86-64-v3 --force-vf 4
; Both operands fit 32 bits, but the quotient of the least one and -1 does not.

define void @f(ptr noalias %out, ptr noalias %in) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %in, i64 %i
  %x = load i32, ptr %at, align 4
  %least = shl i32 %x, 31
  %odd = or i32 %x, 1
  %dividend = sext i32 %least to i64
  %divisor = sext i32 %odd to i64
  %quotient = sdiv i64 %dividend, %divisor
  %to = getelementptr i64, ptr %out, i64 %i
  store i64 %quotient, ptr %to, align 8
  %next = add i64 %i, 1
  %end = icmp eq i64 %next, 16
  br i1 %end, label %done, label %loop
done:
  ret void
}
