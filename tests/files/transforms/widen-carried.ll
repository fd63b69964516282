; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after widen-carried
; One function for each kind of carried value.

define i32 @reduction(ptr %a, ptr %b, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %s.0.lcssa = phi i32 [ 7, %entry ], [ %s.1, %for.inc ]
  ret i32 %s.0.lcssa
for.body:
  %i.09 = phi i64 [ %inc, %for.inc ], [ 0, %entry ]
  %s.08 = phi i32 [ %s.1, %for.inc ], [ 7, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.09
  %0 = load i32, ptr %arrayidx, align 4
  %cmp1 = icmp sgt i32 %0, 0
  br i1 %cmp1, label %if.then, label %for.inc
if.then:
  %add = add nsw i32 %0, %s.08
  %arrayidx3 = getelementptr inbounds nuw i32, ptr %b, i64 %i.09
  %1 = load i32, ptr %arrayidx3, align 4
  %sub = sub i32 %add, %1
  br label %for.inc
for.inc:
  %s.1 = phi i32 [ %sub, %if.then ], [ %s.08, %for.body ]
  %inc = add nuw nsw i64 %i.09, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define float @ordered(ptr %a, i64 %n) {
entry:
  %cmp6 = icmp sgt i64 %n, 0
  br i1 %cmp6, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %s.0.lcssa = phi float [ 0.000000e+00, %entry ], [ %s.1, %for.body ]
  ret float %s.0.lcssa
for.body:
  %i.08 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %s.07 = phi float [ %s.1, %for.body ], [ 0.000000e+00, %entry ]
  %arrayidx = getelementptr inbounds nuw float, ptr %a, i64 %i.08
  %0 = load float, ptr %arrayidx, align 4
  %cmp1 = fcmp ogt float %0, 0.000000e+00
  %add = fadd float %s.07, %0
  %s.1 = select i1 %cmp1, float %add, float %s.07
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define i32 @any_of(ptr %a, i32 %x, i32 %y, i64 %n) {
entry:
  %cmp3 = icmp sgt i64 %n, 0
  br i1 %cmp3, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %x.addr.0.lcssa = phi i32 [ %x, %entry ], [ %spec.select, %for.body ]
  ret i32 %x.addr.0.lcssa
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %x.addr.04 = phi i32 [ %spec.select, %for.body ], [ %x, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.05
  %0 = load i32, ptr %arrayidx, align 4
  %cmp1 = icmp slt i32 %0, 0
  %spec.select = select i1 %cmp1, i32 %y, i32 %x.addr.04
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define i32 @last_value(ptr %a, ptr %b, i32 %n) {
entry:
  %cmp4 = icmp sgt i32 %n, 0
  br i1 %cmp4, label %for.body.preheader, label %for.cond.cleanup
for.body.preheader:
  %wide.trip.count = zext nneg i32 %n to i64
  br label %for.body
for.cond.cleanup:
  %x.0.lcssa = phi i32 [ -1, %entry ], [ %x.1, %if.end ]
  ret i32 %x.0.lcssa
for.body:
  %indvars.iv = phi i64 [ 0, %for.body.preheader ], [ %indvars.iv.next, %if.end ]
  %x.06 = phi i32 [ -1, %for.body.preheader ], [ %x.1, %if.end ]
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %a, i64 %indvars.iv
  %0 = load i32, ptr %arrayidx2, align 4
  %cmp3 = icmp slt i32 %0, 0
  br i1 %cmp3, label %if.then, label %if.end
if.then:
  %arrayidx = getelementptr inbounds nuw i32, ptr %b, i64 %indvars.iv
  %1 = load i32, ptr %arrayidx, align 4
  br label %if.end
if.end:
  %x.1 = phi i32 [ %1, %if.then ], [ %x.06, %for.body ]
  %indvars.iv.next = add nuw nsw i64 %indvars.iv, 1
  %exitcond.not = icmp eq i64 %indvars.iv.next, %wide.trip.count
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @float_induction(ptr %o, float %x, i64 %n) {
entry:
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %x.addr.05 = phi float [ %add, %for.body ], [ %x, %entry ]
  %arrayidx = getelementptr inbounds nuw float, ptr %o, i64 %i.06
  store float %x.addr.05, ptr %arrayidx, align 4
  %add = fadd reassoc float %x.addr.05, 5.000000e-01
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @recurrences(ptr noalias %o, ptr noalias %a, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.08 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %q.07 = phi i32 [ %p.06, %for.body ], [ 2, %entry ]
  %p.06 = phi i32 [ %0, %for.body ], [ 1, %entry ]
  %mul = mul nsw i32 %q.07, %p.06
  %arrayidx = getelementptr inbounds nuw i32, ptr %o, i64 %i.08
  store i32 %mul, ptr %arrayidx, align 4
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %a, i64 %i.08
  %0 = load i32, ptr %arrayidx1, align 4
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
