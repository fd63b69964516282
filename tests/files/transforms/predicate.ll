; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after predicate
; A nested branch and a switch become masks. The store after the join needs none.

define void @nested(ptr noalias %o, ptr noalias %a, ptr noalias %b, ptr noalias %c, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.08 = phi i64 [ %inc, %if.end6 ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.08
  %0 = load i32, ptr %arrayidx, align 4
  %cmp1 = icmp sgt i32 %0, 0
  br i1 %cmp1, label %if.then, label %if.end6
if.then:
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %b, i64 %i.08
  %1 = load i32, ptr %arrayidx2, align 4
  %cmp3 = icmp sgt i32 %1, 9
  br i1 %cmp3, label %if.then4, label %if.end6
if.then4:
  %arrayidx5 = getelementptr inbounds nuw i32, ptr %c, i64 %i.08
  %2 = load i32, ptr %arrayidx5, align 4
  br label %if.end6
if.end6:
  %x.0 = phi i32 [ %2, %if.then4 ], [ %1, %if.then ], [ 0, %for.body ]
  %arrayidx7 = getelementptr inbounds nuw i32, ptr %o, i64 %i.08
  store i32 %x.0, ptr %arrayidx7, align 4
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @cases(ptr noalias %o, ptr noalias %p, ptr noalias %a, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.06 = phi i64 [ %inc, %for.inc ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.06
  %0 = load i32, ptr %arrayidx, align 4
  switch i32 %0, label %sw.default [
    i32 1, label %for.inc.sink.split
    i32 7, label %for.inc.sink.split
    i32 2, label %for.inc
  ]
sw.default:
  br label %for.inc.sink.split
for.inc.sink.split:
  %o.sink = phi ptr [ %p, %sw.default ], [ %o, %for.body ], [ %o, %for.body ]
  %.sink = phi i32 [ 4, %sw.default ], [ 3, %for.body ], [ 3, %for.body ]
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %o.sink, i64 %i.06
  store i32 %.sink, ptr %arrayidx1, align 4
  br label %for.inc
for.inc:
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
