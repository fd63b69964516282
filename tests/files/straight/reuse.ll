; vplan opt --target x86-64-v3 --passes 'bottom-up-vec<>' --remarks text

define void @as_it_is(ptr noalias %out, <4 x float> %v) {
  %v0 = extractelement <4 x float> %v, i64 0
  %v1 = extractelement <4 x float> %v, i64 1
  %v2 = extractelement <4 x float> %v, i64 2
  %v3 = extractelement <4 x float> %v, i64 3
  store float %v0, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store float %v1, ptr %out.1
  %out.2 = getelementptr i8, ptr %out, i64 8
  store float %v2, ptr %out.2
  %out.3 = getelementptr i8, ptr %out, i64 12
  store float %v3, ptr %out.3
  ret void
}

define void @shuffled(ptr noalias %out, <4 x float> %v) {
  %v1 = extractelement <4 x float> %v, i64 1
  %v3 = extractelement <4 x float> %v, i64 3
  store float %v3, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store float %v1, ptr %out.1
  ret void
}

define void @collected(ptr noalias %out, <4 x float> %v, <4 x float> %w) {
  %v0 = extractelement <4 x float> %v, i64 0
  %v2 = extractelement <4 x float> %v, i64 2
  %w1 = extractelement <4 x float> %w, i64 1
  %w3 = extractelement <4 x float> %w, i64 3
  store float %v0, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store float %w1, ptr %out.1
  %out.2 = getelementptr i8, ptr %out, i64 8
  store float %v2, ptr %out.2
  %out.3 = getelementptr i8, ptr %out, i64 12
  store float %w3, ptr %out.3
  ret void
}

; Both operands are the same bundle, and one of its lanes has a user outside the tree.
define float @diamond(ptr noalias %out, ptr %p) {
  %a0 = load float, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load float, ptr %p.1
  %b0 = fneg float %a0
  %b1 = fneg float %a1
  %x = fmul float %b0, %b0
  %y = fmul float %b1, %b1
  store float %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store float %y, ptr %out.1
  ret float %b1
}
