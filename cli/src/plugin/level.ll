; Finds the level of x86-64 that the processor and the system support. Each module that dispatches has this code, and the linker
; keeps one copy for each program or shared library. Until it has run, the level is 0 and all functions take their own code.

$vplan.level.1 = comdat any

@vplan.level.1 = linkonce_odr hidden global i8 0, comdat

define linkonce_odr hidden void @vplan.level.1.find() nounwind comdat($vplan.level.1) {
entry:
  ; In a virtual machine `cpuid` is slow, and every object calls this.
  %known = load i8, ptr @vplan.level.1
  %is.known = icmp ne i8 %known, 0
  br i1 %is.known, label %done, label %second

; SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2 and POPCNT; LAHF.
second:
  %leaf.1 = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 1, i32 0)
  %basic = extractvalue { i32, i32, i32, i32 } %leaf.1, 2
  %leaf.extended = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 u0x80000001, i32 0)
  %extended = extractvalue { i32, i32, i32, i32 } %leaf.extended, 2
  %basic.2 = and i32 %basic, u0x00982201
  %has.basic.2 = icmp eq i32 %basic.2, u0x00982201
  %has.lahf = trunc i32 %extended to i1
  %is.2 = and i1 %has.basic.2, %has.lahf
  br i1 %is.2, label %avx, label %found

; FMA, MOVBE, XSAVE, OSXSAVE, AVX and F16C; LZCNT. A processor with XSAVE has leaf 7, and OSXSAVE allows `xgetbv`.
avx:
  %basic.3 = and i32 %basic, u0x3C401000
  %has.basic.3 = icmp eq i32 %basic.3, u0x3C401000
  %lzcnt = and i32 %extended, 32
  %has.lzcnt = icmp ne i32 %lzcnt, 0
  %may.be.3 = and i1 %has.basic.3, %has.lzcnt
  br i1 %may.be.3, label %third, label %found

; BMI1, AVX2 and BMI2, and a system that saves the registers of 256 bits.
third:
  %leaf.7 = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},0,2"(i32 7, i32 0)
  %features = extractvalue { i32, i32, i32, i32 } %leaf.7, 1
  %control = call { i32, i32 } asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %saved = extractvalue { i32, i32 } %control, 0
  %features.3 = and i32 %features, u0x00000128
  %has.features.3 = icmp eq i32 %features.3, u0x00000128
  %saved.3 = and i32 %saved, u0x00000006
  %has.saved.3 = icmp eq i32 %saved.3, u0x00000006
  %is.3 = and i1 %has.features.3, %has.saved.3
  br i1 %is.3, label %fourth, label %found

; AVX-512's F, DQ, CD, BW and VL, and a system that saves its registers.
fourth:
  %features.4 = and i32 %features, u0xD0030000
  %has.features.4 = icmp eq i32 %features.4, u0xD0030000
  %saved.4 = and i32 %saved, u0x000000E0
  %has.saved.4 = icmp eq i32 %saved.4, u0x000000E0
  %is.4 = and i1 %has.features.4, %has.saved.4
  %high = select i1 %is.4, i8 4, i8 3
  br label %found

found:
  %level = phi i8 [ 1, %second ], [ 2, %avx ], [ 2, %third ], [ %high, %fourth ]
  store i8 %level, ptr @vplan.level.1
  br label %done

done:
  ret void
}
