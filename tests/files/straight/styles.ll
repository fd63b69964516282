; vplan opt --target x86-64-v3 --remarks text

; The terms come in another order in each lane.
define void @chains(ptr noalias %s, ptr %p, ptr %w) {
entry:
  %0 = load i64, ptr %s, align 8
  %1 = load i64, ptr %p, align 8
  %xor = xor i64 %1, 5
  %add = add nsw i64 %xor, %0
  %at2 = getelementptr inbounds nuw i8, ptr %s, i64 8
  %2 = load i64, ptr %at2, align 8
  %3 = load i64, ptr %w, align 8
  %add4 = add nsw i64 %3, %2
  %at5 = getelementptr inbounds nuw i8, ptr %w, i64 8
  %4 = load i64, ptr %at5, align 8
  %add6 = add nsw i64 %add, %4
  store i64 %add6, ptr %s, align 8
  %at8 = getelementptr inbounds nuw i8, ptr %p, i64 8
  %5 = load i64, ptr %at8, align 8
  %xor9 = xor i64 %5, 5
  %add10 = add nsw i64 %add4, %xor9
  store i64 %add10, ptr %at2, align 8
  ret void
}

; The bytes of an integer are lanes of it.
define void @fields(ptr noalias %out, i32 %pixel) {
entry:
  %and = and i32 %pixel, 255
  %conv = uitofp nneg i32 %and to float
  %mul1 = fmul float %conv, 5.000000e-01
  store float %mul1, ptr %out, align 4
  %shr.1 = lshr i32 %pixel, 8
  %and.1 = and i32 %shr.1, 255
  %conv.1 = uitofp nneg i32 %and.1 to float
  %mul1.1 = fmul float %conv.1, 5.000000e-01
  %at.1 = getelementptr inbounds nuw i8, ptr %out, i64 4
  store float %mul1.1, ptr %at.1, align 4
  %shr.2 = lshr i32 %pixel, 16
  %and.2 = and i32 %shr.2, 255
  %conv.2 = uitofp nneg i32 %and.2 to float
  %mul1.2 = fmul float %conv.2, 5.000000e-01
  %at.2 = getelementptr inbounds nuw i8, ptr %out, i64 8
  store float %mul1.2, ptr %at.2, align 4
  %shr.3 = lshr i32 %pixel, 24
  %conv.3 = uitofp nneg i32 %shr.3 to float
  %mul1.3 = fmul float %conv.3, 5.000000e-01
  %at.3 = getelementptr inbounds nuw i8, ptr %out, i64 12
  store float %mul1.3, ptr %at.3, align 4
  ret void
}

; Sixteen absolute differences of bytes are one instruction.
define i32 @differences(ptr %p, ptr %q) {
entry:
  %0 = load i8, ptr %p, align 1
  %conv = zext i8 %0 to i32
  %1 = load i8, ptr %q, align 1
  %conv3 = zext i8 %1 to i32
  %sub = sub nsw i32 %conv, %conv3
  %2 = call i32 @llvm.abs.i32(i32 %sub, i1 true)
  %at.1 = getelementptr inbounds nuw i8, ptr %p, i64 1
  %3 = load i8, ptr %at.1, align 1
  %conv.1 = zext i8 %3 to i32
  %at2.1 = getelementptr inbounds nuw i8, ptr %q, i64 1
  %4 = load i8, ptr %at2.1, align 1
  %conv3.1 = zext i8 %4 to i32
  %sub.1 = sub nsw i32 %conv.1, %conv3.1
  %5 = call i32 @llvm.abs.i32(i32 %sub.1, i1 true)
  %add.1 = add nuw nsw i32 %5, %2
  %at.2 = getelementptr inbounds nuw i8, ptr %p, i64 2
  %6 = load i8, ptr %at.2, align 1
  %conv.2 = zext i8 %6 to i32
  %at2.2 = getelementptr inbounds nuw i8, ptr %q, i64 2
  %7 = load i8, ptr %at2.2, align 1
  %conv3.2 = zext i8 %7 to i32
  %sub.2 = sub nsw i32 %conv.2, %conv3.2
  %8 = call i32 @llvm.abs.i32(i32 %sub.2, i1 true)
  %add.2 = add nuw nsw i32 %8, %add.1
  %at.3 = getelementptr inbounds nuw i8, ptr %p, i64 3
  %9 = load i8, ptr %at.3, align 1
  %conv.3 = zext i8 %9 to i32
  %at2.3 = getelementptr inbounds nuw i8, ptr %q, i64 3
  %10 = load i8, ptr %at2.3, align 1
  %conv3.3 = zext i8 %10 to i32
  %sub.3 = sub nsw i32 %conv.3, %conv3.3
  %11 = call i32 @llvm.abs.i32(i32 %sub.3, i1 true)
  %add.3 = add nuw nsw i32 %11, %add.2
  %at.4 = getelementptr inbounds nuw i8, ptr %p, i64 4
  %12 = load i8, ptr %at.4, align 1
  %conv.4 = zext i8 %12 to i32
  %at2.4 = getelementptr inbounds nuw i8, ptr %q, i64 4
  %13 = load i8, ptr %at2.4, align 1
  %conv3.4 = zext i8 %13 to i32
  %sub.4 = sub nsw i32 %conv.4, %conv3.4
  %14 = call i32 @llvm.abs.i32(i32 %sub.4, i1 true)
  %add.4 = add nuw nsw i32 %14, %add.3
  %at.5 = getelementptr inbounds nuw i8, ptr %p, i64 5
  %15 = load i8, ptr %at.5, align 1
  %conv.5 = zext i8 %15 to i32
  %at2.5 = getelementptr inbounds nuw i8, ptr %q, i64 5
  %16 = load i8, ptr %at2.5, align 1
  %conv3.5 = zext i8 %16 to i32
  %sub.5 = sub nsw i32 %conv.5, %conv3.5
  %17 = call i32 @llvm.abs.i32(i32 %sub.5, i1 true)
  %add.5 = add nuw nsw i32 %17, %add.4
  %at.6 = getelementptr inbounds nuw i8, ptr %p, i64 6
  %18 = load i8, ptr %at.6, align 1
  %conv.6 = zext i8 %18 to i32
  %at2.6 = getelementptr inbounds nuw i8, ptr %q, i64 6
  %19 = load i8, ptr %at2.6, align 1
  %conv3.6 = zext i8 %19 to i32
  %sub.6 = sub nsw i32 %conv.6, %conv3.6
  %20 = call i32 @llvm.abs.i32(i32 %sub.6, i1 true)
  %add.6 = add nuw nsw i32 %20, %add.5
  %at.7 = getelementptr inbounds nuw i8, ptr %p, i64 7
  %21 = load i8, ptr %at.7, align 1
  %conv.7 = zext i8 %21 to i32
  %at2.7 = getelementptr inbounds nuw i8, ptr %q, i64 7
  %22 = load i8, ptr %at2.7, align 1
  %conv3.7 = zext i8 %22 to i32
  %sub.7 = sub nsw i32 %conv.7, %conv3.7
  %23 = call i32 @llvm.abs.i32(i32 %sub.7, i1 true)
  %add.7 = add nuw nsw i32 %23, %add.6
  %at.8 = getelementptr inbounds nuw i8, ptr %p, i64 8
  %24 = load i8, ptr %at.8, align 1
  %conv.8 = zext i8 %24 to i32
  %at2.8 = getelementptr inbounds nuw i8, ptr %q, i64 8
  %25 = load i8, ptr %at2.8, align 1
  %conv3.8 = zext i8 %25 to i32
  %sub.8 = sub nsw i32 %conv.8, %conv3.8
  %26 = call i32 @llvm.abs.i32(i32 %sub.8, i1 true)
  %add.8 = add nuw nsw i32 %26, %add.7
  %at.9 = getelementptr inbounds nuw i8, ptr %p, i64 9
  %27 = load i8, ptr %at.9, align 1
  %conv.9 = zext i8 %27 to i32
  %at2.9 = getelementptr inbounds nuw i8, ptr %q, i64 9
  %28 = load i8, ptr %at2.9, align 1
  %conv3.9 = zext i8 %28 to i32
  %sub.9 = sub nsw i32 %conv.9, %conv3.9
  %29 = call i32 @llvm.abs.i32(i32 %sub.9, i1 true)
  %add.9 = add nuw nsw i32 %29, %add.8
  %at.10 = getelementptr inbounds nuw i8, ptr %p, i64 10
  %30 = load i8, ptr %at.10, align 1
  %conv.10 = zext i8 %30 to i32
  %at2.10 = getelementptr inbounds nuw i8, ptr %q, i64 10
  %31 = load i8, ptr %at2.10, align 1
  %conv3.10 = zext i8 %31 to i32
  %sub.10 = sub nsw i32 %conv.10, %conv3.10
  %32 = call i32 @llvm.abs.i32(i32 %sub.10, i1 true)
  %add.10 = add nuw nsw i32 %32, %add.9
  %at.11 = getelementptr inbounds nuw i8, ptr %p, i64 11
  %33 = load i8, ptr %at.11, align 1
  %conv.11 = zext i8 %33 to i32
  %at2.11 = getelementptr inbounds nuw i8, ptr %q, i64 11
  %34 = load i8, ptr %at2.11, align 1
  %conv3.11 = zext i8 %34 to i32
  %sub.11 = sub nsw i32 %conv.11, %conv3.11
  %35 = call i32 @llvm.abs.i32(i32 %sub.11, i1 true)
  %add.11 = add nuw nsw i32 %35, %add.10
  %at.12 = getelementptr inbounds nuw i8, ptr %p, i64 12
  %36 = load i8, ptr %at.12, align 1
  %conv.12 = zext i8 %36 to i32
  %at2.12 = getelementptr inbounds nuw i8, ptr %q, i64 12
  %37 = load i8, ptr %at2.12, align 1
  %conv3.12 = zext i8 %37 to i32
  %sub.12 = sub nsw i32 %conv.12, %conv3.12
  %38 = call i32 @llvm.abs.i32(i32 %sub.12, i1 true)
  %add.12 = add nuw nsw i32 %38, %add.11
  %at.13 = getelementptr inbounds nuw i8, ptr %p, i64 13
  %39 = load i8, ptr %at.13, align 1
  %conv.13 = zext i8 %39 to i32
  %at2.13 = getelementptr inbounds nuw i8, ptr %q, i64 13
  %40 = load i8, ptr %at2.13, align 1
  %conv3.13 = zext i8 %40 to i32
  %sub.13 = sub nsw i32 %conv.13, %conv3.13
  %41 = call i32 @llvm.abs.i32(i32 %sub.13, i1 true)
  %add.13 = add nuw nsw i32 %41, %add.12
  %at.14 = getelementptr inbounds nuw i8, ptr %p, i64 14
  %42 = load i8, ptr %at.14, align 1
  %conv.14 = zext i8 %42 to i32
  %at2.14 = getelementptr inbounds nuw i8, ptr %q, i64 14
  %43 = load i8, ptr %at2.14, align 1
  %conv3.14 = zext i8 %43 to i32
  %sub.14 = sub nsw i32 %conv.14, %conv3.14
  %44 = call i32 @llvm.abs.i32(i32 %sub.14, i1 true)
  %add.14 = add nuw nsw i32 %44, %add.13
  %at.15 = getelementptr inbounds nuw i8, ptr %p, i64 15
  %45 = load i8, ptr %at.15, align 1
  %conv.15 = zext i8 %45 to i32
  %at2.15 = getelementptr inbounds nuw i8, ptr %q, i64 15
  %46 = load i8, ptr %at2.15, align 1
  %conv3.15 = zext i8 %46 to i32
  %sub.15 = sub nsw i32 %conv.15, %conv3.15
  %47 = call i32 @llvm.abs.i32(i32 %sub.15, i1 true)
  %add.15 = add nuw nsw i32 %47, %add.14
  ret i32 %add.15
}

declare i32 @llvm.abs.i32(i32, i1 immarg)

; Only three of the four sums are stored, and the fourth takes their idle lane.
define float @idle_lane(ptr noalias %out, ptr %p, ptr %w, i64 %n) {
entry:
  %cmp45 = icmp sgt i64 %n, 0
  br i1 %cmp45, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %r.0.lcssa = phi float [ 0.000000e+00, %entry ], [ %add, %for.body ]
  %g.0.lcssa = phi float [ 0.000000e+00, %entry ], [ %add8, %for.body ]
  %b.0.lcssa = phi float [ 0.000000e+00, %entry ], [ %add14, %for.body ]
  %a.0.lcssa = phi float [ 0.000000e+00, %entry ], [ %add20, %for.body ]
  store float %r.0.lcssa, ptr %out, align 4
  %at22 = getelementptr inbounds nuw i8, ptr %out, i64 4
  store float %g.0.lcssa, ptr %at22, align 4
  %at23 = getelementptr inbounds nuw i8, ptr %out, i64 8
  store float %b.0.lcssa, ptr %at23, align 4
  ret float %a.0.lcssa
for.body:
  %i.050 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %a.049 = phi float [ %add20, %for.body ], [ 0.000000e+00, %entry ]
  %b.048 = phi float [ %add14, %for.body ], [ 0.000000e+00, %entry ]
  %g.047 = phi float [ %add8, %for.body ], [ 0.000000e+00, %entry ]
  %r.046 = phi float [ %add, %for.body ], [ 0.000000e+00, %entry ]
  %at.idx = shl nsw i64 %i.050, 4
  %at = getelementptr inbounds nuw i8, ptr %p, i64 %at.idx
  %0 = load float, ptr %at, align 4
  %at1 = getelementptr inbounds nuw float, ptr %w, i64 %i.050
  %1 = load float, ptr %at1, align 4
  %mul2 = fmul float %0, %1
  %add = fadd float %r.046, %mul2
  %at5 = getelementptr inbounds nuw i8, ptr %at, i64 4
  %2 = load float, ptr %at5, align 4
  %mul7 = fmul float %1, %2
  %add8 = fadd float %g.047, %mul7
  %at11 = getelementptr inbounds nuw i8, ptr %at, i64 8
  %3 = load float, ptr %at11, align 4
  %mul13 = fmul float %1, %3
  %add14 = fadd float %b.048, %mul13
  %at17 = getelementptr inbounds nuw i8, ptr %at, i64 12
  %4 = load float, ptr %at17, align 4
  %mul19 = fmul float %1, %4
  %add20 = fadd float %a.049, %mul19
  %inc = add nuw nsw i64 %i.050, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

; One lane has no quotient, and is inserted among those that have.
define void @majority(ptr noalias %out, ptr %a, ptr %b, float %x) {
entry:
  %0 = load float, ptr %a, align 4
  %1 = load float, ptr %b, align 4
  %div = fdiv float %0, %1
  %mul = fmul float %div, 3.000000e+00
  store float %mul, ptr %out, align 4
  %at3 = getelementptr inbounds nuw i8, ptr %a, i64 4
  %2 = load float, ptr %at3, align 4
  %at4 = getelementptr inbounds nuw i8, ptr %b, i64 4
  %3 = load float, ptr %at4, align 4
  %div5 = fdiv float %2, %3
  %mul6 = fmul float %div5, 5.000000e+00
  %at7 = getelementptr inbounds nuw i8, ptr %out, i64 4
  store float %mul6, ptr %at7, align 4
  %at8 = getelementptr inbounds nuw i8, ptr %a, i64 8
  %4 = load float, ptr %at8, align 4
  %at9 = getelementptr inbounds nuw i8, ptr %b, i64 8
  %5 = load float, ptr %at9, align 4
  %div10 = fdiv float %4, %5
  %mul11 = fmul float %div10, 7.000000e+00
  %at12 = getelementptr inbounds nuw i8, ptr %out, i64 8
  store float %mul11, ptr %at12, align 4
  %mul13 = fmul float %x, 9.000000e+00
  %at14 = getelementptr inbounds nuw i8, ptr %out, i64 12
  store float %mul13, ptr %at14, align 4
  ret void
}
