; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after divide
; Words divide as floats, 32 bits as doubles, and 64 bits by a safe divisor.

define void @words(ptr noalias %o, ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.08 = phi i64 [ %inc, %cond.end ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i16, ptr %b, i64 %i.08
  %0 = load i16, ptr %arrayidx, align 2
  %tobool.not = icmp eq i16 %0, 0
  br i1 %tobool.not, label %cond.end, label %cond.true
cond.true:
  %arrayidx1 = getelementptr inbounds nuw i16, ptr %a, i64 %i.08
  %1 = load i16, ptr %arrayidx1, align 2
  %2 = urem i16 %1, %0
  br label %cond.end
cond.end:
  %cond = phi i16 [ %2, %cond.true ], [ 0, %for.body ]
  %arrayidx6 = getelementptr inbounds nuw i16, ptr %o, i64 %i.08
  store i16 %cond, ptr %arrayidx6, align 2
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @ints(ptr noalias %o, ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.06
  %0 = load i32, ptr %arrayidx, align 4
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %b, i64 %i.06
  %1 = load i32, ptr %arrayidx1, align 4
  %div = sdiv i32 %0, %1
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %o, i64 %i.06
  store i32 %div, ptr %arrayidx2, align 4
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @longs(ptr noalias %o, ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.08 = phi i64 [ %inc, %cond.end ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i64, ptr %b, i64 %i.08
  %0 = load i64, ptr %arrayidx, align 8
  %tobool.not = icmp eq i64 %0, 0
  br i1 %tobool.not, label %cond.end, label %cond.true
cond.true:
  %arrayidx1 = getelementptr inbounds nuw i64, ptr %a, i64 %i.08
  %1 = load i64, ptr %arrayidx1, align 8
  %div = sdiv i64 %1, %0
  br label %cond.end
cond.end:
  %cond = phi i64 [ %div, %cond.true ], [ 0, %for.body ]
  %arrayidx3 = getelementptr inbounds nuw i64, ptr %o, i64 %i.08
  store i64 %cond, ptr %arrayidx3, align 8
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
