; vplan check --target x86-64-v3 --verify-each --inputs 30 --force-vf 2 --force-uf 1 --tail scalar
; What follows the exit starts with a masked scalar access.

define void @f(ptr noalias %a, ptr noalias %b, i64 %n, i1 %c) {
entry:
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.cond ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %and = and i32 %0, 63
  %cmp = icmp eq i32 %and, 9
  br i1 %cmp, label %do.end, label %if.end
if.end:
  br i1 %c, label %if.then1, label %do.cond
if.then1:
  %mul = mul nuw nsw i64 %i.0, 7
  %arrayidx2 = getelementptr inbounds nuw i8, ptr %b, i64 %mul
  store i8 1, ptr %arrayidx2, align 1
  br label %do.cond
do.cond:
  %inc = add nuw nsw i64 %i.0, 1
  %cmp4.not = icmp eq i64 %inc, %n
  br i1 %cmp4.not, label %do.end, label %do.body
do.end:
  ret void
}
