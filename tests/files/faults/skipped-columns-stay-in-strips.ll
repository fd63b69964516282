; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --after interchange
; Row by row, a column that is skipped would take as long as any other. So there is no plan after `interchange`.

define void @f(ptr noalias %a, ptr noalias %out, ptr noalias %wanted) {
entry:
  %n = add i64 483, 0
  br label %columns
columns:
  %j = phi i64 [ 0, %entry ], [ %j.next, %after ]
  %first = add i64 %j, 0
  %end = add i64 %n, 0
  %flag = getelementptr inbounds i64, ptr %wanted, i64 %j
  %wish = load i64, ptr %flag
  %runs = icmp ne i64 %wish, 0
  br i1 %runs, label %rows, label %after
rows:
  %i = phi i64 [ %first, %columns ], [ %i.next, %rows ]
  %sum = phi i64 [ %j, %columns ], [ %sum.next, %rows ]
  %p = getelementptr inbounds [483 x i64], ptr %a, i64 %i, i64 %j
  %x = load i64, ptr %p
  %sum.next = sub i64 %x, %sum
  %i.next = add nsw i64 %i, 1
  %more = icmp ne i64 %i.next, %end
  br i1 %more, label %rows, label %after
after:
  %total = phi i64 [ %sum.next, %rows ], [ %j, %columns ]
  %tripled = mul i64 %total, 3
  %o = getelementptr inbounds i64, ptr %out, i64 %j
  store i64 %tripled, ptr %o
  %j.next = add nsw i64 %j, 1
  %done = icmp eq i64 %j.next, %n
  br i1 %done, label %exit, label %columns
exit:
  ret void
}
