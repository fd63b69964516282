; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after reroll-sums
; Two like terms take consecutive vectors, and their sum loses its `nsw`.

define i32 @f(ptr %a, i32 %k, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %p = getelementptr inbounds [2 x i32], ptr %a, i64 %i
  %q = getelementptr inbounds i32, ptr %p, i64 1
  %x = load i32, ptr %p, align 4
  %y = load i32, ptr %q, align 4
  %first = mul nsw i32 %x, %k
  %second = mul i32 %k, %y
  %both = add nsw i32 %second, %first
  %more = add i32 %sum, %both
  %next = add nuw nsw i64 %i, 1
  %last = icmp eq i64 %next, %n
  br i1 %last, label %done, label %loop
done:
  ret i32 %more
}
