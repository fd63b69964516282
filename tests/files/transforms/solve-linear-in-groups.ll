; vplan dump --target x86-64-v3 --force-vf 16 --force-uf 1 --tail scalar --verify-each --after solve-linear
; A hash of bytes takes four steps at once, or two if its factor is too large for a byte.

define i32 @fours(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i32 [ 0, %entry ], [ %sum, %loop ]
  %p = getelementptr inbounds i8, ptr %a, i64 %i
  %byte = load i8, ptr %p
  %wide = zext i8 %byte to i32
  %scaled = mul i32 %hash, 31
  %sum = add i32 %scaled, %wide
  %next = add nuw nsw i64 %i, 1
  %last = icmp eq i64 %next, %n
  br i1 %last, label %done, label %loop
done:
  ret i32 %sum
}

define i32 @pairs(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i32 [ 0, %entry ], [ %sum, %loop ]
  %p = getelementptr inbounds i8, ptr %a, i64 %i
  %byte = load i8, ptr %p
  %wide = zext i8 %byte to i32
  %scaled = mul i32 %hash, 131
  %sum = add i32 %scaled, %wide
  %next = add nuw nsw i64 %i, 1
  %last = icmp eq i64 %next, %n
  br i1 %last, label %done, label %loop
done:
  ret i32 %sum
}
