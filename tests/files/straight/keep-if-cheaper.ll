; vplan opt --target x86-64-v3 --passes 'bottom-up-vec<print-instruction-count,null,keep-if-cheaper,print-instruction-count>' --remarks json

; The first pair is kept. The second costs more, and comes back in its old order.
define i64 @one_of_two(ptr noalias %out, ptr noalias %other, ptr %p, i64 %a, i64 %b) {
  %c0 = load i64, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 8
  %c1 = load i64, ptr %p.1
  store i64 %c0, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 8
  store i64 %c1, ptr %out.1
  %x = mul i64 %a, %a
  store i64 %x, ptr %other
  %z = xor i64 %x, 1
  %y = mul i64 %b, %b
  %other.1 = getelementptr i8, ptr %other, i64 8
  store i64 %y, ptr %other.1
  ret i64 %z
}
