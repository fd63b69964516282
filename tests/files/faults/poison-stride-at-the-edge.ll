; vplan dump --target x86-64-v3 --verify-each --force-vf 4 --force-uf 1 --tail scalar
; The stride may be poison in a loop that runs once, so the bound gets a check of its own against the edge of its type.

define void @f(ptr noalias %a, i8 %x, i8 %bound) {
entry:
  %stride = add nsw i8 %x, 1
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %at = phi ptr [ %a, %entry ], [ %after, %loop ]
  store i32 7, ptr %at
  %after = getelementptr i8, ptr %at, i64 4
  %next = add i8 %i, %stride
  %more = icmp sle i8 %i, %bound
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
