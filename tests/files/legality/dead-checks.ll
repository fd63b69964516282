; vplan explain --target x86-64-v3
; A byte that counts beside the loop must not wrap. From 250 that leaves too few iterations, and from 0 it leaves enough.

define void @from_250(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %j = phi i8 [ 250, %entry ], [ %j.next, %loop ]
  %index = zext i8 %j to i64
  %from = getelementptr inbounds i32, ptr %b, i64 %index
  %x = load i32, ptr %from
  %to = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 %x, ptr %to
  %j.next = add i8 %j, 1
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop

exit:
  ret void
}

define void @from_0(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %j = phi i8 [ 0, %entry ], [ %j.next, %loop ]
  %index = zext i8 %j to i64
  %from = getelementptr inbounds i32, ptr %b, i64 %index
  %x = load i32, ptr %from
  %to = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 %x, ptr %to
  %j.next = add i8 %j, 1
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop

exit:
  ret void
}
