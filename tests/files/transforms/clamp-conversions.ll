; vplan dump --target x86-64-v3 --force-vf 8 --force-uf 1 --tail scalar --verify-each --after clamp-conversions
; A float holds the greatest byte exactly, but not the greatest `i32`.

define void @both(ptr noalias %x, ptr noalias %bytes, ptr noalias %words) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr float, ptr %x, i64 %i
  %value = load float, ptr %from
  %byte = call i8 @llvm.fptoui.sat.i8.f32(float %value)
  %word = call i32 @llvm.fptosi.sat.i32.f32(float %value)
  %to.byte = getelementptr i8, ptr %bytes, i64 %i
  %to.word = getelementptr i32, ptr %words, i64 %i
  store i8 %byte, ptr %to.byte
  store i32 %word, ptr %to.word
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, 64
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

declare i8 @llvm.fptoui.sat.i8.f32(float)
declare i32 @llvm.fptosi.sat.i32.f32(float)
