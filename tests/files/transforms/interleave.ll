; vplan dump --target x86-64-v4 --force-vf 16 --force-uf 1 --tail scalar --verify-each --after interleave
; Whole records, records with gaps, records walked backwards, and records under a mask.

define void @swap(ptr noalias %o, ptr noalias %a, i64 %n) {
entry:
  %cmp8 = icmp sgt i64 %n, 0
  br i1 %cmp8, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.09 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %mul = shl nuw nsw i64 %i.09, 1
  %add = or disjoint i64 %mul, 1
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %add
  %0 = load i32, ptr %arrayidx, align 4
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %o, i64 %mul
  store i32 %0, ptr %arrayidx2, align 4
  %arrayidx4 = getelementptr inbounds nuw i32, ptr %a, i64 %mul
  %1 = load i32, ptr %arrayidx4, align 4
  %arrayidx7 = getelementptr inbounds nuw i32, ptr %o, i64 %add
  store i32 %1, ptr %arrayidx7, align 4
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @gaps(ptr noalias %o, ptr noalias %a, i64 %n) {
entry:
  %cmp6 = icmp sgt i64 %n, 0
  br i1 %cmp6, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.07 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx.idx = mul nuw nsw i64 %i.07, 12
  %arrayidx = getelementptr inbounds nuw i8, ptr %a, i64 %arrayidx.idx
  %0 = load i32, ptr %arrayidx, align 4
  %arrayidx2 = getelementptr inbounds nuw i8, ptr %arrayidx, i64 4
  %1 = load i32, ptr %arrayidx2, align 4
  %add3 = add nsw i32 %1, %0
  %arrayidx4 = getelementptr inbounds nuw i32, ptr %o, i64 %i.07
  store i32 %add3, ptr %arrayidx4, align 4
  %inc = add nuw nsw i64 %i.07, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @backwards(ptr noalias %o, ptr noalias %a, i64 %n) {
entry:
  %cmp8 = icmp sgt i64 %n, 0
  br i1 %cmp8, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.09 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %sub = sub nsw i64 %n, %i.09
  %arrayidx.idx = shl nuw nsw i64 %sub, 3
  %arrayidx = getelementptr inbounds nuw i8, ptr %a, i64 %arrayidx.idx
  %0 = load i32, ptr %arrayidx, align 4
  %arrayidx3 = getelementptr inbounds nuw i8, ptr %arrayidx, i64 4
  %1 = load i32, ptr %arrayidx3, align 4
  %sub4 = sub nsw i32 %0, %1
  %arrayidx5 = getelementptr inbounds nuw i32, ptr %o, i64 %i.09
  store i32 %sub4, ptr %arrayidx5, align 4
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @masked(ptr noalias %o, ptr noalias %a, i64 %n) {
entry:
  %cmp8 = icmp sgt i64 %n, 0
  br i1 %cmp8, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.09 = phi i64 [ %inc, %for.inc ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.09
  %0 = load i32, ptr %arrayidx, align 4
  %tobool.not = icmp eq i32 %0, 0
  br i1 %tobool.not, label %for.inc, label %if.then
if.then:
  %arrayidx2.idx = shl nuw nsw i64 %i.09, 3
  %arrayidx2 = getelementptr inbounds nuw i8, ptr %o, i64 %arrayidx2.idx
  store i32 %0, ptr %arrayidx2, align 4
  %arrayidx4 = getelementptr inbounds nuw i8, ptr %arrayidx2, i64 4
  store i32 1, ptr %arrayidx4, align 4
  br label %for.inc
for.inc:
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
