; vplan opt --force-vf 8 --verify-each --remarks text -o /dev/null
; The latch compares with what an inner loop loads, so the count is not known when a wait begins.

target triple = "x86_64-unknown-linux-gnu"
declare void @cold(i64)
define void @f(ptr noalias dereferenceable(40000) %a, ptr noalias %b, ptr noalias %np, i64 %m) #0 {
entry:
  br label %outer
outer:
  %i0 = phi i64 [0, %entry], [%in, %latch]
  %k = phi i64 [0, %entry], [%k1, %latch]
  br label %inner
inner:
  %i = phi i64 [%i0, %outer], [%in, %go]
  %n = load i64, ptr %np
  %e = icmp ult i64 %i, 10000
  br i1 %e, label %body, label %out
body:
  %in = add i64 %i, 1
  %p = getelementptr inbounds i32, ptr %a, i64 %i
  %v = load i32, ptr %p
  %bad = icmp eq i32 %v, 12345
  br i1 %bad, label %cl, label %go
cl:
  %q = phi i64 [0, %body], [%qn, %cl]
  call void @cold(i64 %q)
  %qn = add i64 %q, 1
  %qc = icmp ult i64 %qn, %m
  br i1 %qc, label %cl, label %go
go:
  %c = icmp sgt i32 %v, 0
  br i1 %c, label %latch, label %inner
latch:
  %o = getelementptr inbounds i32, ptr %b, i64 %i
  store i32 %v, ptr %o
  %k1 = add i64 %k, 1
  %t = icmp ult i64 %k1, %n
  br i1 %t, label %outer, label %out
out:
  ret void
}
attributes #0 = { "target-cpu"="x86-64-v3" }
