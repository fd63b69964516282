; vplan opt --verify-each --target x86-64-v3 --remarks text -o /dev/null
; A block that cannot be reached leads into the latch of a search, whose loop is copied.

define i64 @search(ptr %a) {
entry:
  br label %head
head:
  %i = phi i64 [ 0, %entry ], [ %n, %latch ]
  br label %latch
dead:
  br label %latch
latch:
  %key = phi i8 [ 1, %head ], [ 2, %dead ]
  %p = getelementptr i8, ptr %a, i64 %i
  %x = load i8, ptr %p
  %n = add i64 %i, 1
  %c = icmp eq i8 %x, %key
  br i1 %c, label %out, label %head
out:
  ret i64 %i
}
