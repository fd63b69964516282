; vplan explain --target x86-64 --verify-each --force-vf 2 --force-uf 1 --tail scalar
; The count of the outer loop, and so the first round of the triangle, has the least 64-bit number in it.

target triple = "x86_64-unknown-linux-gnu"

define void @kernel0(i64 %0, ptr noalias %1, i8 %2, i64 %3, ptr noalias %4) #0 {
bb:
  br label %bb.1

bb.1:
  %v = phi i64 [ -9223372036854775808, %bb ], [ %v.19, %bb.5 ]
  %v.1 = phi i64 [ 0, %bb ], [ %v.2, %bb.5 ]
  %v.2 = add i64 %v.1, 1
  %v.3 = sub i64 %3, %v.1
  %v.4 = icmp slt i64 %v.3, %v.1
  br i1 %v.4, label %bb.2, label %bb.5

bb.2:
  br label %bb.3

bb.3:
  %v.5 = phi i64 [ %v.3, %bb.2 ], [ %v.14, %bb.3 ]
  %v.6 = phi i8 [ %2, %bb.2 ], [ %v.13, %bb.3 ]
  %v.7 = add i64 %v.1, 0
  %v.8 = add i64 %v.5, 0
  %v.9 = mul i64 %v.7, 64
  %v.10 = getelementptr i8, ptr %1, i64 %v.9
  %v.11 = getelementptr i8, ptr %v.10, i64 %v.8
  %v.12 = load i8, ptr %v.11, align 1
  %v.13 = sub i8 %v.12, %v.6
  %v.14 = add i64 %v.5, 1
  %v.15 = icmp ne i64 %v.14, %v.1
  br i1 %v.15, label %bb.3, label %bb.4

bb.4:
  %v.16 = phi i8 [ %v.13, %bb.3 ]
  br label %bb.5

bb.5:
  %v.17 = phi i8 [ %2, %bb.1 ], [ %v.16, %bb.4 ]
  %v.18 = getelementptr i8, ptr %4, i64 %v.1
  store i8 %v.17, ptr %v.18, align 1
  %v.19 = add i64 %v, -1
  %v.20 = icmp ne i64 %v, %0
  br i1 %v.20, label %bb.1, label %bb.6

bb.6:
  ret void
}

attributes #0 = { nounwind "target-cpu"="x86-64" }
