; vplan check --target x86-64-v3 --force-vf 4
; The loop may end only after its narrow counter wraps, so that having to end proves nothing about its count.

define i64 @f(i1 %wraps) mustprogress {
entry:
  %n = select i1 %wraps, i64 130816, i64 51200
  br label %loop
loop:
  %j = phi i64 [ 0, %entry ], [ %j1, %loop ]
  %i = phi i8 [ 0, %entry ], [ %i1, %loop ]
  %s = phi i64 [ 0, %entry ], [ %s1, %loop ]
  %s1 = add i64 %s, %j
  %z = zext i8 %i to i64
  %t = add i64 %z, %j
  %j1 = add i64 %j, 511
  %i1 = add i8 %i, 1
  %d = icmp ne i64 %t, %n
  br i1 %d, label %loop, label %exit
exit:
  ret i64 %s1
}
