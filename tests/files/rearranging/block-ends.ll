; vplan opt --passes 'normalize<no-rename-all>' --verify-each
declare ptr @g(ptr, i1, i1)
define ptr @tail_call(ptr %x, i1 %c, i1 %d) {
e: br i1 %c, label %a, label %b
a: br i1 %d, label %t, label %b
t: %u = getelementptr i8, ptr %x, i32 1
 %r = musttail call ptr @g(ptr %x, i1 %c, i1 %d)
 %s = bitcast ptr %r to ptr
 ret ptr %s
b: ret ptr null
}

declare i32 @llvm.experimental.deoptimize.i32(...)
define i32 @deoptimize(i32 %x, i1 %c, i1 %d) {
e: br i1 %c, label %a, label %b
a: br i1 %d, label %t, label %b
t: %u = add i32 %x, 1
 %r = call i32 (...) @llvm.experimental.deoptimize.i32(i32 %x) [ "deopt"() ]
 ret i32 %r
b: ret i32 0
}

define i32 @dead_cycle(i32 %x) {
e: %u = add i32 %x, 1
 br label %n
d: %a = add i32 %a, 1
 br label %d
n: ret i32 %u
}
