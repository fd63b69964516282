; vplan opt --target x86-64-v3 --passes 'bottom-up-vec<strict-flags;null>' --remarks text

define void @not_instructions(ptr noalias %out, i32 %a) {
  store i32 %a, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 7, ptr %out.1
  ret void
}

define void @different_blocks(ptr noalias %out, ptr %p) {
  %x = load i32, ptr %p
  br label %next
next:
  %p.1 = getelementptr i8, ptr %p, i64 4
  %y = load i32, ptr %p.1
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

define void @repeated_instructions(ptr noalias %out, i32 %a) {
  %x = add i32 %a, 1
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %x, ptr %out.1
  ret void
}

define void @different_opcodes(ptr noalias %out, i32 %a, i32 %b) {
  %x = mul i32 %a, %b
  %y = xor i32 %a, %b
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

define void @different_predicates(ptr noalias %out, i32 %a, i32 %b) {
  %c = icmp slt i32 %a, %b
  %d = icmp eq i32 %a, %b
  %x = zext i1 %c to i32
  %y = zext i1 %d to i32
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

define void @different_types(ptr noalias %out, i8 %a, i16 %b) {
  %x = sext i8 %a to i32
  %y = sext i16 %b to i32
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

define void @different_math_flags(ptr noalias %out, float %a, float %b) {
  %x = fadd fast float %a, %b
  %y = fadd float %b, %a
  store float %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store float %y, ptr %out.1
  ret void
}

define void @different_wrap_flags(ptr noalias %out, i32 %a, i32 %b) {
  %x = add nsw i32 %a, 1
  %y = add nuw i32 %b, 1
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

define void @not_consecutive(ptr noalias %out, ptr %p) {
  %a0 = load i32, ptr %p
  %p.2 = getelementptr i8, ptr %p, i64 8
  %a2 = load i32, ptr %p.2
  store i32 %a0, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %a2, ptr %out.1
  ret void
}

; The second lane needs the first.
define void @cannot_schedule(ptr noalias %out, i32 %a) {
  %x = mul i32 %a, %a
  %y = mul i32 %x, %a
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

; The store between the loads may write what the second reads, and needs the first to have read.
define void @cannot_schedule_memory(ptr noalias %out, ptr %p, ptr %q) {
  %a0 = load i32, ptr %p
  store i32 0, ptr %q
  %p.1 = getelementptr i8, ptr %p, i64 4
  %a1 = load i32, ptr %p.1
  store i32 %a0, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %a1, ptr %out.1
  ret void
}

define void @unimplemented_call(ptr noalias %out) {
  %x = call i32 @pure(i32 1)
  %y = call i32 @pure(i32 2)
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

; The condition has one lane, and the result two.
define void @unimplemented_select(ptr noalias %out, i1 %c, <2 x i32> %a, <2 x i32> %b) {
  %x = select i1 %c, <2 x i32> %a, <2 x i32> %b
  %y = select i1 %c, <2 x i32> %b, <2 x i32> %a
  store <2 x i32> %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 8
  store <2 x i32> %y, ptr %out.1
  ret void
}

define void @infeasible_atomics(ptr noalias %out, ptr %p, ptr %q) {
  %x = atomicrmw add ptr %p, i32 1 monotonic
  %y = atomicrmw add ptr %q, i32 1 monotonic
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

define void @infeasible_allocas(ptr noalias %out) {
  %x = alloca i32
  %y = alloca i32
  store ptr %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 8
  store ptr %y, ptr %out.1
  ret void
}

; Each edge would need a vector of its own.
define void @too_large(ptr noalias %out, i32 %a) {
  switch i32 %a, label %join [i32 0, label %join i32 1, label %join i32 2, label %join i32 3, label %join i32 4, label %join i32 5, label %join i32 6, label %join i32 7, label %join i32 8, label %join i32 9, label %join i32 10, label %join i32 11, label %join i32 12, label %join i32 13, label %join i32 14, label %join i32 15, label %join]
join:
  %x = phi i32 [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0], [1, %0]
  %y = phi i32 [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0], [2, %0]
  store i32 %x, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 %y, ptr %out.1
  ret void
}

declare i32 @pure(i32) memory(none) nounwind willreturn
