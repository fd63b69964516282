; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after resize-reductions
; The maximum of bytes stays in bytes, and a flag stays as wide as its comparison.

define i32 @peak(ptr %a, i32 %m, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %m.addr.0.lcssa = phi i32 [ %m, %entry ], [ %conv.m.addr.0, %for.body ]
  ret i32 %m.addr.0.lcssa
for.body:
  %i.09 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %m.addr.08 = phi i32 [ %conv.m.addr.0, %for.body ], [ %m, %entry ]
  %arrayidx = getelementptr inbounds nuw i8, ptr %a, i64 %i.09
  %0 = load i8, ptr %arrayidx, align 1
  %conv = zext i8 %0 to i32
  %conv.m.addr.0 = call i32 @llvm.smax.i32(i32 %m.addr.08, i32 %conv)
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define i32 @any(ptr %a, i64 %n) {
entry:
  %cmp3 = icmp sgt i64 %n, 0
  br i1 %cmp3, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %x.0.lcssa = phi i32 [ 3, %entry ], [ %x.1, %for.body ]
  ret i32 %x.0.lcssa
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %x.04 = phi i32 [ %x.1, %for.body ], [ 3, %entry ]
  %arrayidx = getelementptr inbounds nuw float, ptr %a, i64 %i.05
  %0 = load float, ptr %arrayidx, align 4
  %cmp1 = fcmp olt float %0, 0.000000e+00
  %x.1 = select i1 %cmp1, i32 5, i32 %x.04
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

declare i32 @llvm.smax.i32(i32, i32)
