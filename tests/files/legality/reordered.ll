; vplan check --target x86-64-v3 --verify-each --inputs 30 --force-vf 4 --force-uf 1 --tail scalar
; Dependences that another order, a crossing point or an earlier index settles.

define void @backwards(ptr noalias %a, ptr noalias %b, ptr noalias %c, i64 %n) {
entry:
  %smax = tail call i64 @llvm.smax.i64(i64 %n, i64 1)
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %add2, %do.body ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %add = add nsw i32 %0, 1
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %c, i64 %i.0
  store i32 %add, ptr %arrayidx1, align 4
  %add2 = add nuw nsw i64 %i.0, 1
  %arrayidx3 = getelementptr inbounds nuw i32, ptr %c, i64 %add2
  %1 = load i32, ptr %arrayidx3, align 4
  %mul = mul nsw i32 %1, 3
  %arrayidx4 = getelementptr inbounds nuw i32, ptr %b, i64 %i.0
  store i32 %mul, ptr %arrayidx4, align 4
  %exitcond.not = icmp eq i64 %add2, %smax
  br i1 %exitcond.not, label %do.end, label %do.body
do.end:
  ret void
}

define void @crossing(ptr %a, i64 %n) {
entry:
  %0 = getelementptr i32, ptr %a, i64 %n
  %smax = tail call i64 @llvm.smax.i64(i64 %n, i64 1)
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %1 = xor i64 %i.0, -1
  %arrayidx = getelementptr i32, ptr %0, i64 %1
  %2 = load i32, ptr %arrayidx, align 4
  %add = add nsw i32 %2, 1
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  store i32 %add, ptr %arrayidx2, align 4
  %inc = add nuw nsw i64 %i.0, 1
  %exitcond.not = icmp eq i64 %inc, %smax
  br i1 %exitcond.not, label %do.end, label %do.body
do.end:
  ret void
}

define void @trailing(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %sub = add nsw i64 %n, -1
  %smax = tail call i64 @llvm.smax.i64(i64 %n, i64 1)
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %p.0 = phi i64 [ %sub, %entry ], [ %i.0, %do.body ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %arrayidx1 = getelementptr inbounds i32, ptr %a, i64 %p.0
  %1 = load i32, ptr %arrayidx1, align 4
  %sub2 = sub nsw i32 %0, %1
  %arrayidx3 = getelementptr inbounds nuw i32, ptr %b, i64 %i.0
  store i32 %sub2, ptr %arrayidx3, align 4
  %inc = add nuw nsw i64 %i.0, 1
  %exitcond.not = icmp eq i64 %inc, %smax
  br i1 %exitcond.not, label %do.end, label %do.body
do.end:
  ret void
}
