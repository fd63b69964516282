; Every instruction, and the corners of the syntax. A comment may hold { or " or }.
source_filename = "a;b{c.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

module asm "# }"

%pair = type { i8, %"in ner" }
%"in ner" = type <{ i16, [3 x double] }>
%unknown = type opaque
%0 = type { ptr, i1 }

$group = comdat any

@0 = private unnamed_addr constant [4 x i8] c"};\22\00", align 1
@"gl\C3\B6 bal" = global %pair zeroinitializer, section "data;", comdat($group), align 8, !note !0
@outside = external global %unknown
@local = internal thread_local(initialexec) global i32 0
@far = addrspace(1) global i32 1
@other = alias i8, getelementptr inbounds (i8, ptr @0, i64 1)
@chosen = ifunc void (), ptr @resolver
@targets = constant [2 x ptr] [ptr blockaddress(@jumps, %2), ptr blockaddress(@jumps, %"la bel")]

define ptr @resolver() { ret ptr null }

define { i32, i32 } @"with\22quote"(i32, i32 %"1", ...) prefix { i32 } { i32 7 } !note !0 {
  add nuw nsw i32 %0, %"1"
  %7 = insertvalue { i32, i32 } poison, i32 %2, 1
  %"a\\b" = extractvalue { i32, i32 } %7, 1
  ret { i32, i32 } %7
}

define void @jumps(ptr %0) comdat($group) {
  indirectbr ptr %0, [label %2, label %"la bel"]
2:
  callbr void asm "jmp ${0:l} # }", "!i"() to label %"la bel" [label %3]
3:
  store ptr blockaddress(@jumps, %2), ptr %0
  unreachable
"la bel":
  ret void
}

define i64 @integers(i32 %a, i64 %b, i128 %wide, i1 %c, i7 %odd, ptr %p) {
entry:
  %exact = udiv exact i32 %a, -1
  %or = or disjoint i64 %b, 18446744073709551615
  %hex = xor i32 %a, u0xFF
  %odd2 = ashr i7 %odd, -64
  %same = icmp samesign ult i32 %a, 7
  %null = icmp eq ptr %p, null
  %pick = select i1 %c, i1 true, i1 undef
  %short = trunc nuw nsw i64 %b to i8
  %long = zext nneg i32 %a to i128
  %quotient = sdiv i128 %wide, 170141183460469231731687303715884105727
  %address = ptrtoaddr ptr %p to i64
  %sum = add i64 %b, ptrtoint (ptr @0 to i64)
  %fixed = freeze i32 poison
  %abs = tail call range(i32 0, -2147483648) i32 @llvm.abs.i32(i32 noundef %a, i1 true) #0
  %zeros = call i64 @llvm.cttz.i64(i64 %b, i1 false)
  %order = call i8 @llvm.scmp.i8.i32(i32 %a, i32 0)
  switch i128 %wide, label %next [ i128 1, label %end ]
next:
  switch i32 %a, label %end [
    i32 -1, label %end
    i32 2, label %next
  ], !prof !1
end:
  %result = phi i64 [ 0, %entry ], [ %b, %next ], [ %b, %next ]
  ret i64 %result
dead:
  %self = add i32 %self, 1
  br label %dead
  uselistorder i64 %b, { 1, 0, 2, 3, 4, 5 }
}

define float @floats(float %x, double %y, half %h, x86_fp80 %e) {
  %a = fadd fast float %x, 0x7FF4000000000000
  %b = fmul nnan contract float %a, 0x36A0000000000000, !fpmath !2
  %c = fsub double -0.0, %y
  %d = frem double %y, 1.0e+300
  %n = fneg nsz float 0xFFF0000000000000
  %f = fdiv fast half %h, 0xH3C00
  %g = fadd x86_fp80 %e, 0xK3FFF8000000000000000
  %less = fcmp ninf true float %x, 2.5
  %narrow = fptrunc afn double %y to float
  %int = call i32 @llvm.fptosi.sat.i32.f64(double %y)
  %fused = notail call reassoc nofpclass(nan) float @llvm.fmuladd.f32(float %x, float %a, float 1.0)
  %picked = select nnan i1 %less, float %fused, float %narrow
  ret float %picked
}

define <4 x i32> @vectors(<4 x i32> %v, <4 x i1> %m, ptr %p, <4 x float> %f, <vscale x 2 x i64> %s) {
  %a = add <4 x i32> %v, splat (i32 -3)
  %b = mul <4 x i32> %a, <i32 1, i32 poison, i32 3, i32 4>
  %c = and <4 x i32> %b, <i32 1, i32 undef, i32 3, i32 4>
  %lane = extractelement <4 x i32> %c, i8 2
  %put = insertelement <4 x i32> zeroinitializer, i32 %lane, i64 0
  %mix = shufflevector <4 x i32> %a, <4 x i32> %put, <2 x i32> <i32 7, i32 poison>
  %all = shufflevector <2 x i32> %mix, <2 x i32> poison, <4 x i32> zeroinitializer
  %bits = bitcast <4 x i1> %m to i4
  %many = getelementptr %pair, ptr %p, <4 x i32> %v, i32 1
  %known = select <4 x i1> %m, <4 x ptr> %many, <4 x ptr> <ptr @0, ptr null, ptr @0, ptr null>
  %old = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr nonnull %p, i32 4, <4 x i1> %m, <4 x i32> %all)
  %new = call <4 x float> @llvm.masked.gather.v4f32.v4p0(<4 x ptr> align 2 %many, <4 x i1> %m, <4 x float> poison)
  call void @llvm.masked.store.v4i32.p0(<4 x i32> %old, ptr align 8 nonnull %p, <4 x i1> %m), !alias.scope !3
  call void @llvm.masked.scatter.v4f32.v4p0(<4 x float> %new, <4 x ptr> %known, i32 1, <4 x i1> %m)
  %sum = call reassoc float @llvm.vector.reduce.fadd.v4f32(float -0.0, <4 x float> %f)
  %top = call i32 @llvm.vector.reduce.umax.v4i32(<4 x i32> %v)
  %scaled = shl <vscale x 2 x i64> %s, splat (i64 1)
  %spread = shufflevector <vscale x 2 x i64> %s, <vscale x 2 x i64> poison, <vscale x 4 x i32> zeroinitializer
  ret <4 x i32> %old
}

define void @memory(ptr %p, i32 %n, ptr byval(%0) align 8 %copy) #1 {
  %one = alloca %pair, align 16
  %three = alloca i32, i64 3
  %some = alloca i8, i32 %n, align 1
  %field = getelementptr inbounds nuw %pair, ptr %p, i64 1, i32 1, i32 1, i32 %n
  %itself = getelementptr nusw i8, ptr %p
  %plain = load i32, ptr getelementptr inbounds (%pair, ptr @"gl\C3\B6 bal", i64 0, i32 1), !range !{i32 0, i32 9}
  %whole = load %pair, ptr %one, align 1, !noalias !3
  %seen = load volatile i32, ptr addrspace(1) @far, align 4
  %synced = load atomic i32, ptr %p syncscope("singlethread") acquire, align 4
  store atomic volatile i32 %plain, ptr @other seq_cst, align 4
  store i32 %plain, ptr %three, align 4, !nontemporal !{i32 1}, !noalias !3
  %swapped = cmpxchg weak ptr %p, i32 0, i32 %n acq_rel monotonic, align 4
  %before = atomicrmw volatile fadd ptr %p, float 1.0 monotonic, align 4
  fence syncscope("singlethread") release
  %next = va_arg ptr %p, double
  %near = addrspacecast ptr addrspace(1) @far to ptr
  call void @llvm.experimental.noalias.scope.decl(metadata !3)
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8), "nonnull"(ptr %copy) ]
  %printed = call fastcc i32 (ptr, ...) %p(ptr noundef @0, double 1.0, %pair %whole) nounwind "key"="value"
  call void @chosen()
  ret void
}

define void @forwards(ptr %p, ...) {
  musttail call void (ptr, ...) @forwards(ptr %p, ...)
  ret void
}

define i32 @unwinds(i1 %c) personality ptr @resolver {
  %got = invoke ptr @resolver() [ "deopt"(i1 %c) ] to label %fine unwind label %pad, !prof !{!"branch_weights", i32 9}
fine:
  br i1 %c, label %fine, label %out, !prof !6, !llvm.loop !7
pad:
  %thrown = landingpad { ptr, i32 }
          cleanup
          catch ptr @0
          filter [1 x ptr] [ptr @0]
  resume { ptr, i32 } %thrown
out:
  ret i32 0
}

declare <4 x i32> @llvm.masked.load.v4i32.p0(ptr, i32, <4 x i1>, <4 x i32>)
declare <4 x float> @llvm.masked.gather.v4f32.v4p0(<4 x ptr>, <4 x i1>, <4 x float>)
declare void @llvm.masked.store.v4i32.p0(<4 x i32>, ptr, <4 x i1>)
declare void @llvm.masked.scatter.v4f32.v4p0(<4 x float>, <4 x ptr>, i32, <4 x i1>)
declare float @llvm.vector.reduce.fadd.v4f32(float, <4 x float>)
declare i32 @llvm.vector.reduce.umax.v4i32(<4 x i32>)
declare i32 @llvm.abs.i32(i32, i1 immarg)
declare i64 @llvm.cttz.i64(i64, i1 immarg)
declare i8 @llvm.scmp.i8.i32(i32, i32)
declare i32 @llvm.fptosi.sat.i32.f64(double)
declare float @llvm.fmuladd.f32(float, float, float)
declare void @llvm.experimental.noalias.scope.decl(metadata)
declare void @llvm.assume(i1)

attributes #0 = { nounwind }
attributes #1 = { alignstack=16 memory(readwrite, argmem: none) vscale_range(1,16) "odd}"="\22" }

!named\20list = !{!0}
!0 = !{!"}", null, ptr @0, !{i1 true}}
!1 = !{!"branch_weights", i32 1, i32 -2, i32 3}
!2 = !{float 2.5}
!3 = !{!4}
!4 = distinct !{!4, !5, !"scope"}
!5 = distinct !{!5}
!6 = !{!"branch_weights", !"expected", i32 2000, i32 1}
!7 = distinct !{!7, !{!"llvm.loop.unroll.count", i32 2}}
