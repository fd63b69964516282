; vplan opt --target x86-64-v2 --force-vf 4 --force-uf 1 --tail scalar --verify-each
; A scan carries its total in a vector.

define void @scan(ptr noalias %a) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %p = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %p
  %more = add i32 %sum, %x
  store i32 %more, ptr %p
  %next = add nuw nsw i64 %i, 1
  %last = icmp eq i64 %next, 64
  br i1 %last, label %done, label %loop
done:
  ret void
}
