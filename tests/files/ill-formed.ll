; vplan opt
; An error gives its place and its cause, and there is no output.

define i32 @twice(i32 %x) {
entry:
  %sum = add i32 %x, %missing
  ret i32 %sum
}
