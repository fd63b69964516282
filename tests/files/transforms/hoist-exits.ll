; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after hoist-exits
; Both exits are tested before the store.

define i64 @f(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.cond ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %cmp = icmp slt i32 %0, 0
  br i1 %cmp, label %do.end, label %if.end
if.end:
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %b, i64 %i.0
  store i32 %0, ptr %arrayidx1, align 4
  %cmp2.not = icmp eq i32 %0, 7
  br i1 %cmp2.not, label %do.end, label %do.cond
do.cond:
  %inc = add nuw nsw i64 %i.0, 1
  %cmp5.not = icmp eq i64 %inc, %n
  br i1 %cmp5.not, label %do.end, label %do.body
do.end:
  %i.1 = phi i64 [ %n, %do.cond ], [ %i.0, %if.end ], [ %i.0, %do.body ]
  ret i64 %i.1
}
