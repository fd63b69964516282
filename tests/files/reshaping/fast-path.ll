; vplan dump --target x86-64-v3 --force-uf 1 --tail scalar --verify-each --force-vf 4

; The call is left to the scalar loop.
define void @halves(ptr noalias %a, ptr noalias %b, i64 %n) {
entry:
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %if.end ]
  %at = getelementptr inbounds nuw i32, ptr %b, i64 %i.0
  %0 = load i32, ptr %at, align 4
  %cmp = icmp slt i32 %0, 0
  br i1 %cmp, label %if.then, label %if.end
if.then:
  call void @report(i64 %i.0)
  br label %if.end
if.end:
  %shr = ashr i32 %0, 1
  %at3 = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  store i32 %shr, ptr %at3, align 4
  %inc = add nuw nsw i64 %i.0, 1
  %cmp4.not = icmp eq i64 %inc, %n
  br i1 %cmp4.not, label %do.end, label %do.body
do.end:
  ret void
}

declare void @report(i64 noundef)
