; vplan opt --target x86-64-v3

; No tree may grow into code that uses its own results.
define void @f(ptr noalias %out, ptr noalias %in) {
entry:
  %in.0 = getelementptr i32, ptr %in, i64 0
  %l0 = load i32, ptr %in.0
  %in.1 = getelementptr i32, ptr %in, i64 1
  %l1 = load i32, ptr %in.1
  %in.2 = getelementptr i32, ptr %in, i64 2
  %l2 = load i32, ptr %in.2
  %in.3 = getelementptr i32, ptr %in, i64 3
  %l3 = load i32, ptr %in.3
  %in.4 = getelementptr i32, ptr %in, i64 4
  %l4 = load i32, ptr %in.4
  %in.5 = getelementptr i32, ptr %in, i64 5
  %l5 = load i32, ptr %in.5
  %in.6 = getelementptr i32, ptr %in, i64 6
  %l6 = load i32, ptr %in.6
  %in.7 = getelementptr i32, ptr %in, i64 7
  %l7 = load i32, ptr %in.7
  br label %join

dead:
  %x = add i32 %x, 1
  %y = add i32 %y, 2
  br label %join

join:
  %p0 = phi i32 [ %l0, %entry ], [ %x, %dead ]
  %p1 = phi i32 [ %l1, %entry ], [ %y, %dead ]
  %p2 = phi i32 [ %l2, %entry ], [ %x, %dead ]
  %p3 = phi i32 [ %l3, %entry ], [ %y, %dead ]
  %p4 = phi i32 [ %l4, %entry ], [ %x, %dead ]
  %p5 = phi i32 [ %l5, %entry ], [ %y, %dead ]
  %p6 = phi i32 [ %l6, %entry ], [ %x, %dead ]
  %p7 = phi i32 [ %l7, %entry ], [ %y, %dead ]
  %out.0 = getelementptr i32, ptr %out, i64 0
  store i32 %p0, ptr %out.0
  %out.1 = getelementptr i32, ptr %out, i64 1
  store i32 %p1, ptr %out.1
  %out.2 = getelementptr i32, ptr %out, i64 2
  store i32 %p2, ptr %out.2
  %out.3 = getelementptr i32, ptr %out, i64 3
  store i32 %p3, ptr %out.3
  %out.4 = getelementptr i32, ptr %out, i64 4
  store i32 %p4, ptr %out.4
  %out.5 = getelementptr i32, ptr %out, i64 5
  store i32 %p5, ptr %out.5
  %out.6 = getelementptr i32, ptr %out, i64 6
  store i32 %p6, ptr %out.6
  %out.7 = getelementptr i32, ptr %out, i64 7
  store i32 %p7, ptr %out.7
  ret void
}
