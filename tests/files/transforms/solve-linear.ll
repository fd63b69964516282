; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after solve-linear
; A polynomial hash, and a generator whose every value is stored.

define i32 @hash(ptr %a, i64 %n) {
entry:
  br label %do.body
do.body:
  %h.0 = phi i32 [ 1, %entry ], [ %add, %do.body ]
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %mul = mul i32 %h.0, 31
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %add = add i32 %0, %mul
  %inc = add nuw nsw i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret i32 %add
}

define void @generate(ptr %a, i32 %x, i64 %n) {
entry:
  br label %do.body
do.body:
  %x.addr.0 = phi i32 [ %x, %entry ], [ %add, %do.body ]
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %mul = mul i32 %x.addr.0, 5
  %add = add i32 %mul, 1
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  store i32 %add, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret void
}
