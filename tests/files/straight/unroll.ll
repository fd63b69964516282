; vplan opt --target x86-64-v3 --remarks text

; Four iterations fill a register.
define void @add(ptr noalias %a, ptr %b, i64 %n) {
entry:
  br label %do.body

do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %at = getelementptr inbounds nuw <2 x i32>, ptr %b, i64 %i.0
  %0 = load <2 x i32>, ptr %at, align 8
  %at1 = getelementptr inbounds nuw <2 x i32>, ptr %a, i64 %i.0
  %1 = load <2 x i32>, ptr %at1, align 8
  %add = add <2 x i32> %1, %0
  store <2 x i32> %add, ptr %at1, align 8
  %inc = add nuw nsw i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body

do.end:
  ret void
}

; Each copy has a sum of its own.
define void @sum(ptr %out, ptr %b, i64 %n) {
entry:
  br label %do.body

do.body:
  %s.0 = phi <2 x i32> [ zeroinitializer, %entry ], [ %add, %do.body ]
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %at = getelementptr inbounds nuw <2 x i32>, ptr %b, i64 %i.0
  %0 = load <2 x i32>, ptr %at, align 8
  %add = add <2 x i32> %0, %s.0
  %inc = add nuw nsw i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body

do.end:
  store <2 x i32> %add, ptr %out, align 8
  ret void
}
