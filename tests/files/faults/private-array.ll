; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --after order-accesses
; Each iteration has the slot to itself only by OpenMP's word, so its accesses have to run lane by lane.

define void @f(ptr noalias %a, ptr noalias %out, i64 %n) {
entry:
  %slot = alloca [2 x i32]
  store i64 0, ptr %slot
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %from, !llvm.access.group !0
  %bit = and i32 %x, 1
  %cell = getelementptr i32, ptr %slot, i32 %bit
  store i32 %x, ptr %cell, !llvm.access.group !0
  %y = load i32, ptr %cell, !llvm.access.group !0
  %z = mul i32 %y, 3
  %to = getelementptr i32, ptr %out, i64 %i
  store i32 %z, ptr %to, !llvm.access.group !0
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop, !llvm.loop !1
exit:
  ret void
}

!0 = distinct !{}
!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.parallel_accesses", !0}
