; vplan dump --target x86-64-v3 --force-uf 1 --tail scalar --verify-each --force-vf 4

; A run that is short is spared the division.
define i32 @steps(ptr %a, i64 %end, i64 %step) {
entry:
  %sub = add i64 %step, -1
  %cmp = icmp ult i64 %sub, 1000
  %cmp1 = icmp ult i64 %end, 1099511627776
  %or.cond = and i1 %cmp1, %cmp
  br i1 %or.cond, label %do.body, label %if.end
do.body:
  %a.addr.0 = phi ptr [ %incdec.ptr, %do.body ], [ %a, %entry ]
  %s.0 = phi i32 [ %add, %do.body ], [ 0, %entry ]
  %at.0 = phi i64 [ %add2, %do.body ], [ 0, %entry ]
  %incdec.ptr = getelementptr inbounds nuw i8, ptr %a.addr.0, i64 4
  %0 = load i32, ptr %a.addr.0, align 4
  %add = add nsw i32 %0, %s.0
  %add2 = add nuw nsw i64 %at.0, %step
  %cmp3 = icmp samesign ult i64 %add2, %end
  br i1 %cmp3, label %do.body, label %if.end
if.end:
  %s.1 = phi i32 [ 0, %entry ], [ %add, %do.body ]
  ret i32 %s.1
}
