; vplan opt --passes 'structurize<markers>,normalize'

define void @f(ptr %p, i32 %x) {
entry:
  %c = icmp eq i32 %x, 0
  br i1 %c, label %then, label %end

then:
  store i32 %x, ptr %p
  br label %end

end:
  ret void
}
