; vplan opt --passes 'normalize<preserve-order;no-rename-all>'

define i32 @f(ptr %out, i32 %x, i32 %y) {
entry:
  %late = mul i32 7, %y
  %old = load i32, ptr %out
  %sum = add i32 %y, %x
  store i32 %sum, ptr %out
  %small = icmp ult i32 %old, %late
  br i1 %small, label %then, label %join

then:
  %0 = sub i32 %late, %x
  br label %join

join:
  %r = phi i32 [ %0, %then ], [ %sum, %entry ]
  ret i32 %r
}
