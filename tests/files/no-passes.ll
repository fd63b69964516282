; vplan opt --passes "" --reprint
; With no pass to run, a function comes back from our IR as it went in.

define i32 @twice(i32 %x) {
entry:
  %sum = add nsw i32 %x, %x
  ret i32 %sum
}
