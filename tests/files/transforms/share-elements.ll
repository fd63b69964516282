; vplan dump --target x86-64-v3 --force-uf 1 --tail scalar --verify-each --force-vf 8 --after share-elements

; Four lanes share a scale.
define void @scaled(ptr noalias %a, ptr %s, i64 %n) {
entry:
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %div4 = lshr i64 %i.0, 2
  %at = getelementptr inbounds nuw i32, ptr %s, i64 %div4
  %0 = load i32, ptr %at, align 4
  %at1 = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %1 = load i32, ptr %at1, align 4
  %mul = mul nsw i32 %1, %0
  store i32 %mul, ptr %at1, align 4
  %inc = add i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret void
}

; Each lane has a bit of the map.
define void @marked(ptr noalias %a, ptr %m, i64 %n) {
entry:
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %shr = lshr i64 %i.0, 3
  %at = getelementptr inbounds nuw i8, ptr %m, i64 %shr
  %0 = load i8, ptr %at, align 1
  %conv = zext i8 %0 to i32
  %1 = trunc i64 %i.0 to i32
  %sh_prom = and i32 %1, 7
  %shr1 = lshr i32 %conv, %sh_prom
  %and2 = and i32 %shr1, 1
  %at3 = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  store i32 %and2, ptr %at3, align 4
  %inc = add i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret void
}
