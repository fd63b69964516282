; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each --after order-accesses
; Steps of 2 would leave the index as it is, but steps of 1 do not. The load meets the store, so they run lane by lane.

define void @f(ptr noalias %o, ptr noalias %x, ptr noalias %t, i64 %n) {
entry:
  br label %do.body
do.body:
  %j.0 = phi i64 [ 0, %entry ], [ %add14, %do.body ]
  %i.0 = phi i64 [ 0, %entry ], [ %add5, %do.body ]
  %and = and i64 %j.0, 1
  %arrayidx = getelementptr inbounds nuw i32, ptr %t, i64 %and
  %0 = load i32, ptr %arrayidx, align 4
  %mul = mul nsw i32 %0, 3
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %x, i64 %i.0
  %1 = load i32, ptr %arrayidx1, align 4
  %add = add nsw i32 %mul, %1
  %arrayidx2 = getelementptr inbounds nuw i32, ptr %o, i64 %i.0
  store i32 %add, ptr %arrayidx2, align 4
  %add4 = add nsw i32 %1, 20
  %add5 = add nuw nsw i64 %i.0, 1
  %arrayidx6 = getelementptr inbounds nuw i32, ptr %t, i64 %add5
  store i32 %add4, ptr %arrayidx6, align 4
  %cmp = icmp sgt i32 %1, 4
  %conv8 = zext i1 %cmp to i64
  %add9 = add i64 %j.0, %conv8
  %cmp11 = icmp slt i32 %1, 6
  %conv13 = zext i1 %cmp11 to i64
  %add14 = add i64 %add9, %conv13
  %cmp15.not = icmp eq i64 %add5, %n
  br i1 %cmp15.not, label %do.end, label %do.body
do.end:
  ret void
}
