; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after widen-carried
; Carried values that every lane needs.

define void @scan(ptr %a, i64 %n) {
entry:
  br label %do.body
do.body:
  %s.0 = phi i32 [ 0, %entry ], [ %add, %do.body ]
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %add = add i32 %0, %s.0
  store i32 %add, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret void
}

define void @fill(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %do.body
do.body:
  %l.0 = phi i32 [ 0, %entry ], [ %spec.select, %do.body ]
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %tobool.not = icmp eq i32 %0, 0
  %spec.select = select i1 %tobool.not, i32 %l.0, i32 %0
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %b, i64 %i.0
  store i32 %spec.select, ptr %arrayidx2, align 4
  %inc = add nuw nsw i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret void
}

define i64 @filter(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc3, %do.cond ]
  %k.0 = phi i64 [ 0, %entry ], [ %k.1, %do.cond ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %0 = load i32, ptr %arrayidx, align 4
  %cmp = icmp sgt i32 %0, 0
  br i1 %cmp, label %if.then, label %do.cond
if.then:
  %inc = add nsw i64 %k.0, 1
  %arrayidx2 = getelementptr inbounds i32, ptr %b, i64 %k.0
  store i32 %0, ptr %arrayidx2, align 4
  br label %do.cond
do.cond:
  %k.1 = phi i64 [ %inc, %if.then ], [ %k.0, %do.body ]
  %inc3 = add nuw nsw i64 %i.0, 1
  %cmp4.not = icmp eq i64 %inc3, %n
  br i1 %cmp4.not, label %do.end, label %do.body
do.end:
  ret i64 %k.1
}

define void @serial(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %do.body
do.body:
  %y.0 = phi float [ 0.000000e+00, %entry ], [ %add, %do.body ]
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %mul = fmul float %y.0, 5.000000e-01
  %arrayidx = getelementptr inbounds nuw float, ptr %a, i64 %i.0
  %0 = load float, ptr %arrayidx, align 4
  %mul2 = fmul float %0, %0
  %add = fadd float %mul, %mul2
  %arrayidx3 = getelementptr inbounds nuw float, ptr %b, i64 %i.0
  store float %add, ptr %arrayidx3, align 4
  %inc = add nuw nsw i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret void
}
