; vplan opt --passes loop-vectorize --force-vf 4 --force-uf 1 --tail scalar
; `%i - 1` is a valid unsigned offset only where the inner loop runs. With `nuw` in the remainder, LLVM 22 concludes that
; `%a - 1` does not wrap as an unsigned sum either.
target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr noalias %a, ptr noalias %out, ptr noalias %wanted, i64 %n) {
entry:
  br label %outer
outer:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %flag = getelementptr inbounds i8, ptr %wanted, i64 %i
  %is.wanted = load i1, ptr %flag
  %before = add nsw i64 %i, -1
  br i1 %is.wanted, label %inner, label %latch
inner:
  %j = phi i64 [ 0, %outer ], [ %j.next, %inner ]
  %column = getelementptr inbounds nuw i8, ptr %a, i64 %j
  %p = getelementptr inbounds nuw i8, ptr %column, i64 %before
  %x = load i8, ptr %p
  %y = load i8, ptr %column
  %z = mul i8 %x, %y
  %q = getelementptr inbounds i8, ptr %out, i64 %j
  store i8 %z, ptr %q
  %j.next = add nuw nsw i64 %j, 1
  %inner.done = icmp eq i64 %j.next, %n
  br i1 %inner.done, label %latch, label %inner
latch:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %outer
exit:
  ret void
}
