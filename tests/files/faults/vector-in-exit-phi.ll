; vplan opt --target x86-64-v3 --force-vf 4 --force-uf 1 --verify-each
; A constant that the loop hands to its exit keeps its vector type.

define <4 x i32> @f(ptr %out, i1 %runs, <4 x i32> %other) {
entry:
  br i1 %runs, label %loop, label %done
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %out, i64 %i
  store i32 7, ptr %at, align 4
  %next = add i64 %i, 1
  %end = icmp eq i64 %next, 4
  br i1 %end, label %done, label %loop
done:
  %result = phi <4 x i32> [ %other, %entry ], [ zeroinitializer, %loop ]
  ret <4 x i32> %result
}
