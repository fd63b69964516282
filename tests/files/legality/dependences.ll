; vplan explain --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each
; Distances that forbid vectors, limit them or allow them, and accesses that need a check or cannot have one.

define void @crossing(ptr %a, ptr noalias %b, i64 %n) {
entry:
  %cmp8 = icmp sgt i64 %n, 0
  br i1 %cmp8, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.09 = phi i64 [ %add, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %b, i64 %i.09
  %0 = load i32, ptr %arrayidx, align 4
  %add = add nuw nsw i64 %i.09, 1
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %a, i64 %add
  store i32 %0, ptr %arrayidx1, align 4
  %arrayidx2.idx = shl nsw i64 %i.09, 3
  %arrayidx2 = getelementptr inbounds nuw i8, ptr %a, i64 %arrayidx2.idx
  %1 = load i32, ptr %arrayidx2, align 4
  store i32 %1, ptr %arrayidx, align 4
  %exitcond.not = icmp eq i64 %add, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @three_apart(ptr %a, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.06
  %0 = load i32, ptr %arrayidx, align 4
  %mul = mul nsw i32 %0, 5
  %arrayidx1 = getelementptr inbounds nuw i8, ptr %arrayidx, i64 12
  store i32 %mul, ptr %arrayidx1, align 4
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @reads_ahead(ptr %a, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.06 = phi i64 [ %add, %for.body ], [ 0, %entry ]
  %add = add nuw nsw i64 %i.06, 1
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %add
  %0 = load i32, ptr %arrayidx, align 4
  %mul = mul nsw i32 %0, 5
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %a, i64 %i.06
  store i32 %mul, ptr %arrayidx1, align 4
  %exitcond.not = icmp eq i64 %add, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @fields(ptr %a, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %.idx = shl nuw nsw i64 %i.06, 3
  %0 = getelementptr inbounds nuw i8, ptr %a, i64 %.idx
  %arrayidx = getelementptr inbounds nuw i8, ptr %0, i64 4
  %1 = load i32, ptr %arrayidx, align 4
  %mul1 = mul nsw i32 %1, 5
  %arrayidx4 = getelementptr inbounds nuw i8, ptr %0, i64 8
  store i32 %mul1, ptr %arrayidx4, align 4
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @may_overlap(ptr %a, ptr %b, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %b, i64 %i.05
  %0 = load i32, ptr %arrayidx, align 4
  %mul = mul nsw i32 %0, 5
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %a, i64 %i.05
  store i32 %mul, ptr %arrayidx1, align 4
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @any_stride(ptr %a, i64 %s, i64 %n) {
entry:
  %cmp3 = icmp sgt i64 %n, 0
  br i1 %cmp3, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.04 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %mul = mul nsw i64 %i.04, %s
  %arrayidx = getelementptr inbounds i32, ptr %a, i64 %mul
  %0 = load i32, ptr %arrayidx, align 4
  %mul1 = mul nsw i32 %0, 5
  store i32 %mul1, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.04, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @table(ptr %a, ptr noalias %b, ptr %t, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i8, ptr %b, i64 %i.05
  %0 = load i8, ptr %arrayidx, align 1
  %idxprom = zext i8 %0 to i64
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %t, i64 %idxprom
  %1 = load i32, ptr %arrayidx1, align 4
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %a, i64 %i.05
  store i32 %1, ptr %arrayidx2, align 4
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @histogram(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %cmp3 = icmp sgt i64 %n, 0
  br i1 %cmp3, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.04 = phi i64 [ %inc2, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i8, ptr %b, i64 %i.04
  %0 = load i8, ptr %arrayidx, align 1
  %idxprom = zext i8 %0 to i64
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %a, i64 %idxprom
  %1 = load i32, ptr %arrayidx1, align 4
  %inc = add nsw i32 %1, 1
  store i32 %inc, ptr %arrayidx1, align 4
  %inc2 = add nuw nsw i64 %i.04, 1
  %exitcond.not = icmp eq i64 %inc2, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @indirect(ptr %a, ptr noalias %b, ptr %t, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i64, ptr %b, i64 %i.05
  %0 = load i64, ptr %arrayidx, align 8
  %arrayidx1 = getelementptr inbounds i32, ptr %t, i64 %0
  %1 = load i32, ptr %arrayidx1, align 4
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %a, i64 %i.05
  store i32 %1, ptr %arrayidx2, align 4
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
