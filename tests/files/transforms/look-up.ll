; vplan dump --target x86-64-v3 --force-uf 1 --tail scalar --verify-each --force-vf 16 --after look-up

; The table has 16 entries, since the index has 4 bits.
define void @digits(ptr noalias %a, ptr %b, ptr align 1 dereferenceable(16) %t, i64 %n) {
entry:
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %at = getelementptr inbounds nuw i8, ptr %b, i64 %i.0
  %0 = load i8, ptr %at, align 1
  %1 = lshr i8 %0, 4
  %idxprom = zext nneg i8 %1 to i64
  %at1 = getelementptr inbounds nuw i8, ptr %t, i64 %idxprom
  %2 = load i8, ptr %at1, align 1
  %at2 = getelementptr inbounds nuw i8, ptr %a, i64 %i.0
  store i8 %2, ptr %at2, align 1
  %inc = add i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret void
}
