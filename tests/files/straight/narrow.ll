; vplan opt --target x86-64 --passes 'bottom-up-vec<>'

define void @fits_16_bits(ptr noalias %out, ptr %p) {
  %a0 = load i8, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 1
  %a1 = load i8, ptr %p.1
  %p.2 = getelementptr i8, ptr %p, i64 2
  %a2 = load i8, ptr %p.2
  %p.3 = getelementptr i8, ptr %p, i64 3
  %a3 = load i8, ptr %p.3
  %wa0 = zext i8 %a0 to i32
  %m0 = mul nuw nsw i32 %wa0, 77
  %s0 = lshr i32 %m0, 7
  %r0 = trunc i32 %s0 to i8
  %wa1 = zext i8 %a1 to i32
  %m1 = mul nuw nsw i32 %wa1, 77
  %s1 = lshr i32 %m1, 7
  %r1 = trunc i32 %s1 to i8
  %wa2 = zext i8 %a2 to i32
  %m2 = mul nuw nsw i32 %wa2, 77
  %s2 = lshr i32 %m2, 7
  %r2 = trunc i32 %s2 to i8
  %wa3 = zext i8 %a3 to i32
  %m3 = mul nuw nsw i32 %wa3, 77
  %s3 = lshr i32 %m3, 7
  %r3 = trunc i32 %s3 to i8
  store i8 %r0, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 1
  store i8 %r1, ptr %out.1
  %out.2 = getelementptr i8, ptr %out, i64 2
  store i8 %r2, ptr %out.2
  %out.3 = getelementptr i8, ptr %out, i64 3
  store i8 %r3, ptr %out.3
  ret void
}

define void @needs_18_bits(ptr noalias %out, ptr %p) {
  %a0 = load i8, ptr %p
  %p.1 = getelementptr i8, ptr %p, i64 1
  %a1 = load i8, ptr %p.1
  %p.2 = getelementptr i8, ptr %p, i64 2
  %a2 = load i8, ptr %p.2
  %p.3 = getelementptr i8, ptr %p, i64 3
  %a3 = load i8, ptr %p.3
  %wa0 = zext i8 %a0 to i32
  %m0 = mul nuw nsw i32 %wa0, 777
  %s0 = lshr i32 %m0, 10
  %r0 = trunc i32 %s0 to i8
  %wa1 = zext i8 %a1 to i32
  %m1 = mul nuw nsw i32 %wa1, 777
  %s1 = lshr i32 %m1, 10
  %r1 = trunc i32 %s1 to i8
  %wa2 = zext i8 %a2 to i32
  %m2 = mul nuw nsw i32 %wa2, 777
  %s2 = lshr i32 %m2, 10
  %r2 = trunc i32 %s2 to i8
  %wa3 = zext i8 %a3 to i32
  %m3 = mul nuw nsw i32 %wa3, 777
  %s3 = lshr i32 %m3, 10
  %r3 = trunc i32 %s3 to i8
  store i8 %r0, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 1
  store i8 %r1, ptr %out.1
  %out.2 = getelementptr i8, ptr %out, i64 2
  store i8 %r2, ptr %out.2
  %out.3 = getelementptr i8, ptr %out, i64 3
  store i8 %r3, ptr %out.3
  ret void
}
