; vplan dump --target x86-64-v3 --force-vf 16 --force-uf 1 --tail scalar --verify-each --after narrow
; An average needs 9 bits, and an interpolation 16. A product of words needs all 32.

define void @average(ptr noalias %o, ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i8, ptr %a, i64 %i.06
  %0 = load i8, ptr %arrayidx, align 1
  %conv = zext i8 %0 to i16
  %arrayidx1 = getelementptr inbounds nuw i8, ptr %b, i64 %i.06
  %1 = load i8, ptr %arrayidx1, align 1
  %conv2 = zext i8 %1 to i16
  %add = add nuw nsw i16 %conv, 1
  %add3 = add nuw nsw i16 %add, %conv2
  %shr = lshr i16 %add3, 1
  %conv4 = trunc nuw i16 %shr to i8
  %arrayidx5 = getelementptr inbounds nuw i8, ptr %o, i64 %i.06
  store i8 %conv4, ptr %arrayidx5, align 1
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @blend(ptr noalias %o, ptr noalias %a, ptr noalias %w, i64 %n) {
entry:
  %cmp9 = icmp sgt i64 %n, 0
  br i1 %cmp9, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.010 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i8, ptr %a, i64 %i.010
  %0 = load i8, ptr %arrayidx, align 1
  %conv = zext i8 %0 to i32
  %arrayidx1 = getelementptr inbounds nuw i8, ptr %w, i64 %i.010
  %1 = load i8, ptr %arrayidx1, align 1
  %conv2 = zext i8 %1 to i32
  %mul = mul nuw nsw i32 %conv2, %conv
  %arrayidx3 = getelementptr inbounds nuw i8, ptr %o, i64 %i.010
  %2 = load i8, ptr %arrayidx3, align 1
  %conv4 = zext i8 %2 to i32
  %sub = xor i32 %conv2, 255
  %mul7 = mul nuw nsw i32 %sub, %conv4
  %add = add nuw nsw i32 %mul, 127
  %add8 = add nuw nsw i32 %add, %mul7
  %div = udiv i32 %add8, 255
  %conv9 = trunc i32 %div to i8
  store i8 %conv9, ptr %arrayidx3, align 1
  %inc = add nuw nsw i64 %i.010, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define void @high(ptr noalias %o, ptr noalias %a, i64 %n) {
entry:
  %cmp6 = icmp sgt i64 %n, 0
  br i1 %cmp6, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.07 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i16, ptr %o, i64 %i.07
  %0 = load i16, ptr %arrayidx, align 2
  %conv = zext i16 %0 to i32
  %arrayidx1 = getelementptr inbounds nuw i16, ptr %a, i64 %i.07
  %1 = load i16, ptr %arrayidx1, align 2
  %conv2 = zext i16 %1 to i32
  %mul = mul nuw i32 %conv2, %conv
  %shr = lshr i32 %mul, 16
  %conv3 = trunc nuw i32 %shr to i16
  store i16 %conv3, ptr %arrayidx, align 2
  %inc = add nuw nsw i64 %i.07, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
