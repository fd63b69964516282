; vplan dump --target x86-64-v3 --force-vf 8 --force-uf 1 --tail scalar --verify-each
; The first loop has a cut near each end, one of them under a narrow index. The second has vector code on both sides of one.

define void @clamped(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %cmp10 = icmp sgt i64 %n, 0
  br i1 %cmp10, label %for.body.lr.ph, label %for.cond.cleanup
for.body.lr.ph:
  %sub5 = add nsw i64 %n, -1
  br label %for.body
for.cond.cleanup.loopexit:
  br label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %indvars.iv = phi i64 [ 0, %for.body.lr.ph ], [ %indvars.iv.next, %for.body ]
  %0 = trunc nuw nsw i64 %indvars.iv to i32
  %cond = call i32 @llvm.usub.sat.i32(i32 %0, i32 1)
  %idxprom = zext nneg i32 %cond to i64
  %arrayidx = getelementptr inbounds nuw float, ptr %b, i64 %idxprom
  %1 = load float, ptr %arrayidx, align 4
  %cmp6 = icmp samesign ugt i64 %sub5, %indvars.iv
  %indvars.iv.next = add nuw nsw i64 %indvars.iv, 1
  %cond13 = select i1 %cmp6, i64 %indvars.iv.next, i64 %sub5
  %arrayidx14 = getelementptr inbounds float, ptr %b, i64 %cond13
  %2 = load float, ptr %arrayidx14, align 4
  %add15 = fadd float %1, %2
  %arrayidx17 = getelementptr inbounds nuw float, ptr %a, i64 %indvars.iv
  store float %add15, ptr %arrayidx17, align 4
  %exitcond.not = icmp eq i64 %indvars.iv.next, %n
  br i1 %exitcond.not, label %for.cond.cleanup.loopexit, label %for.body
}

define void @joined(ptr noalias %a, ptr %b, ptr %c, i64 %k, i64 %n) {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body.preheader, label %for.cond.cleanup
for.body.preheader:
  br label %for.body
for.cond.cleanup.loopexit:
  br label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.08 = phi i64 [ %inc, %for.body ], [ 0, %for.body.preheader ]
  %cmp1 = icmp slt i64 %i.08, %k
  %arrayidx = getelementptr inbounds nuw i16, ptr %b, i64 %i.08
  %sub = sub nsw i64 %i.08, %k
  %arrayidx2 = getelementptr inbounds nuw i16, ptr %c, i64 %sub
  %cond.in.in = select i1 %cmp1, ptr %arrayidx, ptr %arrayidx2
  %cond.in = load i16, ptr %cond.in.in, align 2
  %add = add i16 %cond.in, 1
  %arrayidx5 = getelementptr inbounds nuw i16, ptr %a, i64 %i.08
  store i16 %add, ptr %arrayidx5, align 2
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup.loopexit, label %for.body
}

declare i32 @llvm.usub.sat.i32(i32, i32)
