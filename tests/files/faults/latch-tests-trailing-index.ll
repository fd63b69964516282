; vplan check --target x86-64-v3 --verify-each --inputs 30 --force-vf 4 --force-uf 1 --tail scalar
; The first test of the latch is on a value that does not follow the counter.

define i64 @f(ptr %a, i64 %p, i64 %n, i32 %k) {
entry:
  br label %do.body
do.body:
  %p.addr.0 = phi i64 [ %p, %entry ], [ %i.0, %if.end ]
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %if.end ]
  %arrayidx = getelementptr inbounds i32, ptr %a, i64 %p.addr.0
  %0 = load i32, ptr %arrayidx, align 4
  %cmp = icmp eq i32 %0, %k
  br i1 %cmp, label %cleanup, label %if.end
if.end:
  %inc = add nuw nsw i64 %i.0, 1
  %cmp1 = icmp slt i64 %p.addr.0, %n
  br i1 %cmp1, label %do.body, label %cleanup
cleanup:
  %retval.0 = phi i64 [ -1, %do.body ], [ %inc, %if.end ]
  ret i64 %retval.0
}
