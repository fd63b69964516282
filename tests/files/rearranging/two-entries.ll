; vplan opt --target x86-64-v3 --remarks text --force-vf 4 --force-uf 1 --tail scalar

define void @entered_in_the_middle(ptr noalias %a, ptr noalias %b, i64 %n, i1 %skip) {
entry:
  br i1 %skip, label %second, label %first

first:
  %i = phi i64 [ 0, %entry ], [ %next, %second ]
  %p = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 1, ptr %p, align 4
  br label %second

second:
  %j = phi i64 [ 0, %entry ], [ %i, %first ]
  %q = getelementptr inbounds i32, ptr %b, i64 %j
  store i32 2, ptr %q, align 4
  %next = add nuw nsw i64 %j, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %first

exit:
  ret void
}
