; vplan check --target x86-64-v3 --verify-each --inputs 30 --force-vf 16 --force-uf 1 --tail scalar
; After 16 iterations nothing is left of the old hash, but an exit in the first round must hand it on.

define i32 @f(ptr %a, i32 %h, i64 %n) {
entry:
  br label %do.body
do.body:
  %h.addr.0 = phi i32 [ %h, %entry ], [ %add, %if.end ]
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %if.end ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %and = and i32 %0, 63
  %cmp = icmp eq i32 %and, 9
  br i1 %cmp, label %do.end, label %if.end
if.end:
  %shl = shl i32 %h.addr.0, 4
  %add = add i32 %0, %shl
  %inc = add nuw nsw i64 %i.0, 1
  %cmp2.not = icmp eq i64 %inc, %n
  br i1 %cmp2.not, label %do.end, label %do.body
do.end:
  %h.addr.1 = phi i32 [ %h.addr.0, %do.body ], [ %add, %if.end ]
  ret i32 %h.addr.1
}
