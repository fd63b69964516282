; vplan explain --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each
; Counters that may wrap, trail another or are halved, and loops with more than one way out.

define void @may_wrap(ptr noalias %a, i32 %k, i32 %n) {
entry:
  %cmp3.not = icmp eq i32 %n, 0
  br i1 %cmp3.not, label %for.cond.cleanup, label %for.body.preheader
for.body.preheader:
  %wide.trip.count = zext i32 %n to i64
  br label %for.body
for.cond.cleanup:
  ret void
for.body:
  %indvars.iv = phi i64 [ 0, %for.body.preheader ], [ %indvars.iv.next, %for.body ]
  %0 = trunc nuw i64 %indvars.iv to i32
  %add = add i32 %k, %0
  %idxprom = zext i32 %add to i64
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %idxprom
  store i32 1, ptr %arrayidx, align 4
  %indvars.iv.next = add nuw nsw i64 %indvars.iv, 1
  %exitcond.not = icmp eq i64 %indvars.iv.next, %wide.trip.count
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @inclusive(ptr noalias %a, i32 %k, i32 %n) {
entry:
  %cmp.not3 = icmp ugt i32 %k, %n
  br i1 %cmp.not3, label %for.cond.cleanup, label %for.body
for.cond.cleanup:
  ret void
for.body:
  %i.04 = phi i32 [ %inc, %for.body ], [ %k, %entry ]
  %idxprom = zext i32 %i.04 to i64
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %idxprom
  store i32 1, ptr %arrayidx, align 4
  %inc = add i32 %i.04, 1
  %cmp.not = icmp ugt i32 %inc, %n
  br i1 %cmp.not, label %for.cond.cleanup, label %for.body
}

define void @halved(ptr %o, ptr %a, i64 %n) {
entry:
  %cmp7.not = icmp eq i64 %n, 0
  br i1 %cmp7.not, label %for.cond.cleanup, label %for.body
for.cond.cleanup:
  ret void
for.body:
  %i.08 = phi i64 [ %add6, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i8, ptr %a, i64 %i.08
  %0 = load i8, ptr %arrayidx, align 1
  %arrayidx1 = getelementptr inbounds nuw i8, ptr %arrayidx, i64 1
  %1 = load i8, ptr %arrayidx1, align 1
  %add3 = add i8 %1, %0
  %div6 = lshr exact i64 %i.08, 1
  %arrayidx5 = getelementptr inbounds nuw i8, ptr %o, i64 %div6
  store i8 %add3, ptr %arrayidx5, align 1
  %add6 = add nuw i64 %i.08, 2
  %cmp = icmp ult i64 %add6, %n
  br i1 %cmp, label %for.body, label %for.cond.cleanup
}

define void @trailing(ptr noalias %o, ptr noalias %a, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %before.05 = phi i64 [ %i.06, %for.body ], [ -1, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.06
  %0 = load i32, ptr %arrayidx, align 4
  %arrayidx1 = getelementptr inbounds i32, ptr %o, i64 %before.05
  store i32 %0, ptr %arrayidx1, align 4
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define i32 @two_counts(ptr noalias %a, i64 %m, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body.preheader, label %cleanup
for.body.preheader:
  %smax = call i64 @llvm.smax.i64(i64 %m, i64 0)
  br label %for.body
for.body:
  %i.06 = phi i64 [ %inc, %if.end ], [ 0, %for.body.preheader ]
  %exitcond.not = icmp eq i64 %i.06, %smax
  br i1 %exitcond.not, label %cleanup, label %if.end
if.end:
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.06
  %0 = load i32, ptr %arrayidx, align 4
  %mul = mul nsw i32 %0, 3
  store i32 %mul, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond8.not = icmp eq i64 %inc, %n
  br i1 %exitcond8.not, label %cleanup, label %for.body
cleanup:
  %1 = phi i32 [ 0, %entry ], [ 1, %for.body ], [ 0, %if.end ]
  ret i32 %1
}

define i64 @search(ptr %a, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %cleanup
for.body:
  %i.06 = phi i64 [ %inc, %for.inc ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.06
  %0 = load i32, ptr %arrayidx, align 4
  %cmp1 = icmp eq i32 %0, 7
  br i1 %cmp1, label %cleanup, label %for.inc
for.inc:
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %cleanup, label %for.body
cleanup:
  %1 = phi i64 [ -1, %entry ], [ %i.06, %for.body ], [ -1, %for.inc ]
  ret i64 %1
}
