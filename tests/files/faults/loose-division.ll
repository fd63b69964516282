; vplan dump --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --after divide
; A back end that may estimate quotients of floats cannot be given those of integers.

define void @f(ptr noalias %q, ptr noalias %a, ptr noalias %b, i64 %n) "unsafe-fp-math"="true" {
entry:
  %cmp7 = icmp sgt i64 %n, 0
  br i1 %cmp7, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  ret void
for.body:
  %i.08 = phi i64 [ %inc, %for.inc ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %b, i64 %i.08
  %0 = load i32, ptr %arrayidx, align 4
  %tobool.not = icmp eq i32 %0, 0
  br i1 %tobool.not, label %for.inc, label %if.then
if.then:
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %a, i64 %i.08
  %1 = load i32, ptr %arrayidx1, align 4
  %div = sdiv i32 %1, %0
  %arrayidx3 = getelementptr inbounds nuw i32, ptr %q, i64 %i.08
  store i32 %div, ptr %arrayidx3, align 4
  br label %for.inc
for.inc:
  %inc = add nuw nsw i64 %i.08, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}
