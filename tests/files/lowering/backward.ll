; vplan opt --target x86-64-v2 --force-vf 4 --force-uf 1 --tail scalar --verify-each
; A backward loop or search reverses no vector. One that also goes forward reverses what it loads.

define void @backward(ptr noalias %a) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 64, %entry ], [ %next, %loop ]
  %p = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %p
  %y = mul i32 %x, 3
  store i32 %y, ptr %p
  %next = add nsw i64 %i, -1
  %last = icmp eq i64 %next, 0
  br i1 %last, label %done, label %loop
done:
  ret void
}

define i64 @search(ptr dereferenceable(256) align 4 %a) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 63, %entry ], [ %next, %latch ]
  %p = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %p
  %hit = icmp eq i32 %x, 7
  br i1 %hit, label %done, label %latch
latch:
  %next = add nsw i64 %i, -1
  %last = icmp eq i64 %i, 0
  br i1 %last, label %done, label %loop
done:
  %at = phi i64 [ %i, %loop ], [ -1, %latch ]
  ret i64 %at
}

define void @both_ways(ptr noalias %a, ptr noalias %b) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %back = sub nsw i64 63, %i
  %p = getelementptr inbounds i32, ptr %a, i64 %back
  %x = load i32, ptr %p
  %y = mul i32 %x, 3
  %q = getelementptr inbounds i32, ptr %b, i64 %i
  store i32 %y, ptr %q
  %next = add nuw nsw i64 %i, 1
  %last = icmp eq i64 %next, 64
  br i1 %last, label %done, label %loop
done:
  ret void
}
