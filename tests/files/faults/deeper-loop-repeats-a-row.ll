; vplan explain --target x86-64-v3 --force-vf 4
; The innermost loop comes back to one row, so a later lane must not get there first. The outermost loop stays scalar.

define void @f(ptr noalias %a, ptr noalias %c, ptr noalias %d, i64 %m, i64 %q) {
entry:
  br label %do.body.preheader
do.body.preheader:
  %i.048 = phi i64 [ 0, %entry ], [ %inc27, %do.end26 ]
  %invariant.gep = getelementptr inbounds nuw i32, ptr %c, i64 %i.048
  %invariant.gep42 = getelementptr inbounds nuw i32, ptr %d, i64 %i.048
  %invariant.gep44 = getelementptr inbounds nuw i32, ptr %a, i64 %i.048
  %invariant.gep46 = getelementptr inbounds nuw i32, ptr %a, i64 %i.048
  br label %do.body
for.cond.cleanup:
  ret void
do.body:
  %j.0 = phi i64 [ %inc23, %do.end ], [ 0, %do.body.preheader ]
  %gep45 = getelementptr inbounds nuw [200 x i32], ptr %invariant.gep44, i64 %j.0
  %arrayidx8 = getelementptr inbounds nuw i8, ptr %gep45, i64 4
  %gep47 = getelementptr inbounds nuw [200 x i32], ptr %invariant.gep46, i64 %j.0
  br label %do.body1
do.body1:
  %k.0 = phi i64 [ 0, %do.body ], [ %inc, %do.cond ]
  %gep = getelementptr inbounds nuw [200 x i32], ptr %invariant.gep, i64 %k.0
  %0 = load i32, ptr %gep, align 4
  %conv = sext i32 %0 to i64
  %cmp3 = icmp slt i64 %j.0, %conv
  br i1 %cmp3, label %if.then, label %if.end
if.then:
  %1 = trunc i64 %k.0 to i32
  %conv5 = add i32 %1, 1
  store i32 %conv5, ptr %arrayidx8, align 4
  br label %if.end
if.end:
  %gep43 = getelementptr inbounds nuw [200 x i32], ptr %invariant.gep42, i64 %k.0
  %2 = load i32, ptr %gep43, align 4
  %conv11 = sext i32 %2 to i64
  %cmp12 = icmp slt i64 %j.0, %conv11
  br i1 %cmp12, label %if.then14, label %do.cond
if.then14:
  %3 = trunc i64 %k.0 to i32
  %conv16 = xor i32 %3, -1
  store i32 %conv16, ptr %gep47, align 4
  br label %do.cond
do.cond:
  %inc = add nuw nsw i64 %k.0, 1
  %cmp20.not = icmp eq i64 %inc, %q
  br i1 %cmp20.not, label %do.end, label %do.body1
do.end:
  %inc23 = add nuw nsw i64 %j.0, 1
  %cmp24.not = icmp eq i64 %inc23, %m
  br i1 %cmp24.not, label %do.end26, label %do.body
do.end26:
  %inc27 = add nuw nsw i64 %i.048, 1
  %exitcond.not = icmp eq i64 %inc27, 128
  br i1 %exitcond.not, label %for.cond.cleanup, label %do.body.preheader
}
