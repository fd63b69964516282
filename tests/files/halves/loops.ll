; vplan opt --force-vf 8 --force-uf 1 --tail scalar --remarks text

target triple = "x86_64-unknown-linux-gnu"

; With no instruction for it, the sum is done on floats, rounded by integers, and carried as integers.
define bfloat @sum(ptr %x) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi bfloat [ 0xR3F80, %entry ], [ %more, %loop ]
  %at = getelementptr bfloat, ptr %x, i64 %i
  %term = load bfloat, ptr %at
  %size = call bfloat @llvm.fabs.bf16(bfloat %term)
  %more = fadd reassoc bfloat %sum, %size
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, 64
  br i1 %done, label %exit, label %loop
exit:
  ret bfloat %more
}

; F16C converts. A constant may be spelled in three ways.
define void @scale(ptr %x) #0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr half, ptr %x, i64 %i
  %old = load half, ptr %at
  %is_small = fcmp olt half %old, 1.5
  %scaled = fmul half %old, 0x3FD0000000000000
  %new = select i1 %is_small, half %scaled, half 0xH7C00
  store half %new, ptr %at
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, 64
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; AVX512-FP16 takes it all as it is.
define void @native(ptr %x) #1 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr half, ptr %x, i64 %i
  %old = load half, ptr %at
  %new = call half @llvm.fmuladd.f16(half %old, half %old, half -2.0)
  store half %new, ptr %at
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, 64
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; This is no induction: its count is infinite as a `half`, though its value is not.
define void @ramp(ptr %x) #1 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %level = phi half [ 0.0, %entry ], [ %higher, %loop ]
  %at = getelementptr half, ptr %x, i64 %i
  store half %level, ptr %at
  %higher = fadd reassoc half %level, 0xH1000
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, 100000
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

attributes #0 = { "target-cpu"="x86-64-v3" }
attributes #1 = { "target-cpu"="sapphirerapids" }
