; vplan opt
; Each copy's minimum starts from the start, since a NaN would be poison under these flags.
target triple = "x86_64-unknown-linux-gnu"
define <2 x float> @f(ptr noalias %p, i64 %n, <2 x float> %s) #0 {
e:
  br label %l
l:
  %i = phi i64 [0, %e], [%j, %l]
  %a = phi <2 x float> [%s, %e], [%m, %l]
  %q = getelementptr inbounds <2 x float>, ptr %p, i64 %i
  %v = load <2 x float>, ptr %q, align 4
  %m = call fast <2 x float> @llvm.minnum.v2f32(<2 x float> %a, <2 x float> %v)
  %j = add nuw nsw i64 %i, 1
  %c = icmp eq i64 %j, %n
  br i1 %c, label %x, label %l
x:
  ret <2 x float> %m
}
declare <2 x float> @llvm.minnum.v2f32(<2 x float>, <2 x float>)
attributes #0 = { "target-cpu"="x86-64-v3" }
