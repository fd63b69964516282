; Each function has a product that is added to something. Its arrays have at least n * n elements.

define i32 @plain(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %pa = getelementptr inbounds i32, ptr %a, i64 %i
  %pb = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %pa, align 4
  %y = load i32, ptr %pb, align 4
  %product = mul i32 %x, %y
  %z = add i32 %product, 7
  store i32 %z, ptr %pa, align 4
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 0
}

define i32 @sum(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 5, %entry ], [ %z, %loop ]
  %pa = getelementptr inbounds i32, ptr %a, i64 %i
  %pb = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %pa, align 4
  %y = load i32, ptr %pb, align 4
  %product = mul i32 %x, %y
  %z = add i32 %total, %product
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %z
}

define i32 @guarded(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %pa = getelementptr inbounds i32, ptr %a, i64 %i
  %pb = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %pa, align 4
  %y = load i32, ptr %pb, align 4
  %less = icmp slt i32 %x, %y
  br i1 %less, label %then, label %latch
then:
  %product = mul i32 %x, %y
  %z = add i32 %product, 7
  store i32 %z, ptr %pa, align 4
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 0
}

define i32 @recurrence(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %state = phi i32 [ 5, %entry ], [ %new, %loop ]
  %pa = getelementptr inbounds i32, ptr %a, i64 %i
  %pb = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %pa, align 4
  %y = load i32, ptr %pb, align 4
  %product = mul i32 %x, %y
  %z = add i32 %product, 7
  store i32 %z, ptr %pa, align 4
  %square = mul i32 %state, %state
  %new = add i32 %square, %y
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %new
}

define i32 @cold_call(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %pa = getelementptr inbounds i32, ptr %a, i64 %i
  %pb = getelementptr inbounds i32, ptr %b, i64 %i
  %x = load i32, ptr %pa, align 4
  %y = load i32, ptr %pb, align 4
  %rare = icmp eq i32 %y, 12345
  br i1 %rare, label %cold, label %latch
cold:
  call void @log()
  br label %latch
latch:
  %product = mul i32 %x, %y
  %z = add i32 %product, 7
  store i32 %z, ptr %pa, align 4
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 0
}

declare void @log()

define i32 @split(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %half = lshr i64 %n, 1
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %early = icmp ult i64 %i, %half
  br i1 %early, label %first, label %second
first:
  %pa = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %pa, align 4
  %product = mul i32 %x, %x
  %z = add i32 %product, 7
  store i32 %z, ptr %pa, align 4
  br label %latch
second:
  %pb = getelementptr inbounds i32, ptr %b, i64 %i
  store i32 1, ptr %pb, align 4
  br label %latch
latch:
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 0
}

; It walks down the columns of two tables.
define i32 @columns(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %outer
outer:
  %j = phi i64 [ 0, %entry ], [ %next.j, %latch ]
  br label %inner
inner:
  %i = phi i64 [ 0, %outer ], [ %next.i, %inner ]
  %row = mul nuw nsw i64 %i, %n
  %at = add nuw nsw i64 %row, %j
  %pa = getelementptr inbounds i32, ptr %a, i64 %at
  %pb = getelementptr inbounds i32, ptr %b, i64 %at
  %x = load i32, ptr %pa, align 4
  %y = load i32, ptr %pb, align 4
  %product = mul i32 %x, %y
  %z = add i32 %product, 7
  store i32 %z, ptr %pa, align 4
  %next.i = add nuw nsw i64 %i, 1
  %done.i = icmp eq i64 %next.i, %n
  br i1 %done.i, label %latch, label %inner
latch:
  %next.j = add nuw nsw i64 %j, 1
  %done.j = icmp eq i64 %next.j, %n
  br i1 %done.j, label %exit, label %outer
exit:
  ret i32 0
}

define i32 @straight(ptr noalias %a, ptr noalias %b, i64 %n) {
  %pa0 = getelementptr inbounds i32, ptr %a, i64 0
  %pb0 = getelementptr inbounds i32, ptr %b, i64 0
  %x0 = load i32, ptr %pa0, align 4
  %y0 = load i32, ptr %pb0, align 4
  %product0 = mul i32 %x0, %y0
  %z0 = add i32 %product0, 7
  store i32 %z0, ptr %pa0, align 4
  %pa1 = getelementptr inbounds i32, ptr %a, i64 1
  %pb1 = getelementptr inbounds i32, ptr %b, i64 1
  %x1 = load i32, ptr %pa1, align 4
  %y1 = load i32, ptr %pb1, align 4
  %product1 = mul i32 %x1, %y1
  %z1 = add i32 %product1, 7
  store i32 %z1, ptr %pa1, align 4
  %pa2 = getelementptr inbounds i32, ptr %a, i64 2
  %pb2 = getelementptr inbounds i32, ptr %b, i64 2
  %x2 = load i32, ptr %pa2, align 4
  %y2 = load i32, ptr %pb2, align 4
  %product2 = mul i32 %x2, %y2
  %z2 = add i32 %product2, 7
  store i32 %z2, ptr %pa2, align 4
  %pa3 = getelementptr inbounds i32, ptr %a, i64 3
  %pb3 = getelementptr inbounds i32, ptr %b, i64 3
  %x3 = load i32, ptr %pa3, align 4
  %y3 = load i32, ptr %pb3, align 4
  %product3 = mul i32 %x3, %y3
  %z3 = add i32 %product3, 7
  store i32 %z3, ptr %pa3, align 4
  ret i32 0
}
