; vplan opt --target x86-64 --force-vf 2 --force-uf 1 --tail scalar
; A store of a lane is volatile. Otherwise LLVM hands the vector at `i + 2` to the next iteration, as if no lane changed.
define void @f(ptr noalias %a, ptr noalias %b) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i64 %i, 1
  %here = getelementptr inbounds i32, ptr %a, i64 %i
  %after = getelementptr inbounds i32, ptr %here, i64 1
  %later = getelementptr inbounds i32, ptr %here, i64 2
  %from = getelementptr inbounds i32, ptr %b, i64 %i
  %new = load i32, ptr %from, align 4
  %old = load i32, ptr %here, align 4
  %product = mul i32 %old, %new
  store i32 %product, ptr %after, align 4
  %again = load i32, ptr %here, align 4
  %mixed = xor i32 %again, %new
  store i32 %mixed, ptr %here, align 4
  store i32 %new, ptr %later, align 4
  %done = icmp eq i64 %next, 1024
  br i1 %done, label %exit, label %loop

exit:
  ret void
}
