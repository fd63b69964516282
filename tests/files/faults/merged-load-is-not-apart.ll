; vplan check --target x86-64-v3 --force-vf 4
; The guarded load never meets the guarded store, but it does once it has taken over the load after the join.

define void @f(ptr noalias %v, ptr noalias %flags, ptr noalias %out) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %join ]
  %at = getelementptr i32, ptr %v, i64 %i
  %flag.at = getelementptr i32, ptr %flags, i64 %i
  %flag = load i32, ptr %flag.at, align 4
  %set = trunc i32 %flag to i1
  br i1 %set, label %write, label %read
write:
  store i32 7, ptr %at, align 4, !alias.scope !0
  br label %join
read:
  %old = load i32, ptr %at, align 4, !noalias !0
  br label %join
join:
  %seen = phi i32 [ 0, %write ], [ %old, %read ]
  %now = load i32, ptr %at, align 4
  %sum = add i32 %now, %seen
  store i32 %sum, ptr %at, align 4
  %next = add i64 %i, 1
  %end = icmp eq i64 %next, 16
  br i1 %end, label %done, label %loop
done:
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
