; vplan opt --verify-each --target x86-64 --force-vf 2 --force-uf 1 --tail scalar
; A block that cannot be reached leads into the header and the exit of a loop that goes away. Its address stays valid.

@label = constant ptr blockaddress(@counted, %dead)

define i32 @counted(ptr %a) {
entry:
  br label %head
head:
  %i = phi i64 [ 0, %entry ], [ %n, %head ], [ %twice, %dead ]
  %p = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %p
  %y = add i32 %x, 1
  store i32 %y, ptr %p
  %n = add i64 %i, 1
  %c = icmp eq i64 %n, 64
  br i1 %c, label %out, label %head
dead:
  %twice = add i64 %n, %n
  br i1 %c, label %out, label %head
out:
  %last = phi i32 [ %y, %head ], [ %x, %dead ]
  ret i32 %last
}
