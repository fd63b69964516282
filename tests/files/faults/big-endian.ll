; vplan opt --target aarch64 --passes 'bottom-up-vec<>'
target datalayout = "E-m:e-i64:64-i128:128-n32:64-S128"
target triple = "aarch64_be-unknown-linux-gnu"

; The low byte is not lane 0 here, whichever target is named.
define i16 @join(i8 %a, i8 %b) {
  %x = add i8 %a, 1
  %y = add i8 %b, 2
  %low = zext i8 %x to i16
  %wide = zext i8 %y to i16
  %high = shl i16 %wide, 8
  %both = or i16 %low, %high
  ret i16 %both
}
