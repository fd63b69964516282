; vplan opt --passes structurize --remarks text
declare void @use(ptr)
define void @f(i1 %c, i1 %d) {
e: br i1 %c, label %h, label %b
h: br i1 %d, label %h2, label %b
h2: %r = alloca i32
 call void @llvm.lifetime.start.p0(ptr %r)
 br i1 %c, label %h, label %y
y: call void @llvm.lifetime.end.p0(ptr %r)
 br label %z
b: call void @use(ptr null)
 br label %z
z: ret void
}
