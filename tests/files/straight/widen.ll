; vplan opt --target x86-64-v3 --passes 'bottom-up-vec<>' --remarks text

; Only the flags that all lanes have are kept.
define void @shared_flags(ptr noalias %out, ptr %p) {
  %a0 = load i32, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load i32, ptr %p.1
  %x = add nuw nsw i32 %a0, 1
  %y = add nsw i32 %a1, 2
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

define void @commuted(ptr noalias %out, ptr %p, ptr %q) {
  %a0 = load i32, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load i32, ptr %p.1
  %b0 = load i32, ptr %q
  %q.1 = getelementptr i8, ptr %q, i64 4
  %b1 = load i32, ptr %q.1
  %x = mul i32 %a0, %b0
  %y = mul i32 %b1, %a1
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

define void @alternating(ptr noalias %out, ptr %p, ptr %q) {
  %a0 = load double, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 8
  %a1 = load double, ptr %p.1
  %b0 = load double, ptr %q
  %q.1 = getelementptr i8, ptr %q, i64 8
  %b1 = load double, ptr %q.1
  %x = fsub double %a0, %b0
  %y = fadd double %a1, %b1
  store double %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 8
  store double %y, ptr %out.1
  ret void
}

; A shift is a multiplication, and so is a lane with neither.
define void @equivalent(ptr noalias %out, ptr %p) {
  %a0 = load i32, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load i32, ptr %p.1
  %p.2 = getelementptr i8, ptr %p, i64 8
  %a2 = load i32, ptr %p.2
  %p.3 = getelementptr i8, ptr %p, i64 12
  %a3 = load i32, ptr %p.3
  %x = shl i32 %a0, 2
  %y = mul i32 %a1, 5
  %z = mul i32 %a3, 7
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  %out.2 = getelementptr i8, ptr %out, i64 8
  store i32 %a2, ptr %out.2
  %out.3 = getelementptr i8, ptr %out, i64 12
  store i32 %z, ptr %out.3
  ret void
}

define void @broadcast_and_intrinsic(ptr noalias %out, ptr %p, float %k) {
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load float, ptr %p.1
  %a0 = load float, ptr %p
  %x = call float @llvm.minnum.f32(float %a1, float %k)
  %y = call float @llvm.minnum.f32(float %a0, float %k)
  store float %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store float %y, ptr %out.1
  ret void
}

; One load covers both bundles.
define void @strided(ptr noalias %out, ptr %p) {
  %a0 = load i32, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load i32, ptr %p.1
  %p.2 = getelementptr i8, ptr %p, i64 8
  %a2 = load i32, ptr %p.2
  %p.3 = getelementptr i8, ptr %p, i64 12
  %a3 = load i32, ptr %p.3
  %x = sub i32 %a0, %a1
  %y = sub i32 %a2, %a3
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

define void @three(ptr noalias %out, ptr %p) {
  %a0 = load float, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load float, ptr %p.1
  %p.2 = getelementptr i8, ptr %p, i64 8
  %a2 = load float, ptr %p.2
  store float %a0, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store float %a1, ptr %out.1
  %out.2 = getelementptr i8, ptr %out, i64 8
  store float %a2, ptr %out.2
  ret void
}

define void @scalar_and_vector(ptr noalias %out, ptr %p) {
  %a = load <2 x float>, ptr %p
  %p.2 = getelementptr i8, ptr %p, i64 8
  %b = load float, ptr %p.2
  %x = fneg <2 x float> %a
  %y = fneg float %b
  store <2 x float> %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 8
  store float %y, ptr %out.1
  ret void
}

define void @packed_vectors(ptr noalias %out, <2 x float> %a, <2 x float> %b) {
  store <2 x float> %a, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 8
  store <2 x float> %b, ptr %out.1
  ret void
}

define void @phis(ptr noalias %out, ptr %p, i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %a0 = load i64, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 8
  %a1 = load i64, ptr %p.1
  br label %join
join:
  %x = phi i64 [0, %entry], [%a0, %then]
  %y = phi i64 [1, %entry], [%a1, %then]
  store i64 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 8
  store i64 %y, ptr %out.1
  ret void
}
