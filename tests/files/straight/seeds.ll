; vplan opt --target x86-64-v3 --passes 'bottom-up-vec<>' --remarks text

; Ten stores: eight fill a register, and two are left.
define void @slices(ptr noalias %out) {
  store i32 0, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 1, ptr %out.1
  %out.2 = getelementptr i8, ptr %out, i64 8
  store i32 2, ptr %out.2
  %out.3 = getelementptr i8, ptr %out, i64 12
  store i32 3, ptr %out.3
  %out.4 = getelementptr i8, ptr %out, i64 16
  store i32 4, ptr %out.4
  %out.5 = getelementptr i8, ptr %out, i64 20
  store i32 5, ptr %out.5
  %out.6 = getelementptr i8, ptr %out, i64 24
  store i32 6, ptr %out.6
  %out.7 = getelementptr i8, ptr %out, i64 28
  store i32 7, ptr %out.7
  %out.8 = getelementptr i8, ptr %out, i64 32
  store i32 8, ptr %out.8
  %out.9 = getelementptr i8, ptr %out, i64 36
  store i32 9, ptr %out.9
  ret void
}

define i32 @sum(ptr %p, i32 %k) {
  %a0 = load i32, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load i32, ptr %p.1
  %p.2 = getelementptr i8, ptr %p, i64 8
  %a2 = load i32, ptr %p.2
  %p.3 = getelementptr i8, ptr %p, i64 12
  %a3 = load i32, ptr %p.3
  %s1 = add nsw i32 %a2, %k
  %s2 = add nsw i32 %s1, %a0
  %s3 = add nsw i32 %a3, %a1
  %s4 = add nsw i32 %s2, %s3
  ret i32 %s4
}

define float @free_float_sum(ptr %p, float %k) {
  %a0 = load float, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load float, ptr %p.1
  %p.2 = getelementptr i8, ptr %p, i64 8
  %a2 = load float, ptr %p.2
  %p.3 = getelementptr i8, ptr %p, i64 12
  %a3 = load float, ptr %p.3
  %s1 = fadd reassoc nsz float %a2, %k
  %s2 = fadd reassoc nsz float %s1, %a0
  %s3 = fadd reassoc nsz float %a3, %a1
  %s4 = fadd reassoc nsz float %s2, %s3
  ret float %s4
}

; No reduction may change this order. Two of its additions are alike, though.
define float @ordered_float_sum(ptr %p, float %k) {
  %a0 = load float, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load float, ptr %p.1
  %p.2 = getelementptr i8, ptr %p, i64 8
  %a2 = load float, ptr %p.2
  %p.3 = getelementptr i8, ptr %p, i64 12
  %a3 = load float, ptr %p.3
  %s1 = fadd float %a2, %k
  %s2 = fadd float %s1, %a0
  %s3 = fadd float %a3, %a1
  %s4 = fadd float %s2, %s3
  ret float %s4
}

define <4 x float> @inserts(ptr %p, <4 x float> %v) {
  %a0 = load float, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load float, ptr %p.1
  %x = insertelement <4 x float> %v, float %a0, i64 2
  %y = insertelement <4 x float> %x, float %a1, i64 3
  ret <4 x float> %y
}
