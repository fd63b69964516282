; vplan dump --target x86-64-v3 --force-vf 8 --force-uf 4 --tail scalar --after bypass-masks
; Four masked stores cost more than a branch, so a round in which no lane is on skips them.

define void @lower(ptr noalias %a, ptr noalias %b) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %from = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %from
  %is_negative = icmp slt i32 %x, 0
  br i1 %is_negative, label %then, label %latch

then:
  %to = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 %x, ptr %to
  br label %latch

latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, 1024
  br i1 %done, label %exit, label %loop

exit:
  ret void
}
