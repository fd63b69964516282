; vplan dump --target x86-64-v3 --force-uf 1 --tail scalar --verify-each --force-vf 8 --after hoist-periodic

; The key is loaded once, at the phase that the stage starts with.
define void @unmask(ptr noalias %a, ptr %key, i64 %phase, i64 %n) {
entry:
  br label %do.body
do.body:
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %do.body ]
  %add = add i64 %i.0, %phase
  %and = and i64 %add, 3
  %at = getelementptr inbounds nuw i32, ptr %key, i64 %and
  %0 = load i32, ptr %at, align 4
  %at1 = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %1 = load i32, ptr %at1, align 4
  %xor = xor i32 %1, %0
  store i32 %xor, ptr %at1, align 4
  %inc = add i64 %i.0, 1
  %cmp.not = icmp eq i64 %inc, %n
  br i1 %cmp.not, label %do.end, label %do.body
do.end:
  ret void
}
