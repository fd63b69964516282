; vplan opt --target x86-64-v3 --remarks text

; The order of each sum is fixed, so lanes across iterations cannot help. The four phis stay one vector.
define float @partial_sums(ptr %p, i64 %n) {
entry:
  br label %do.body

do.body:
  %p.addr.0 = phi ptr [ %p, %entry ], [ %add.ptr, %do.body ]
  %n.addr.0 = phi i64 [ %n, %entry ], [ %dec, %do.body ]
  %a.0 = phi float [ 0.000000e+00, %entry ], [ %add, %do.body ]
  %b.0 = phi float [ 0.000000e+00, %entry ], [ %add2, %do.body ]
  %c.0 = phi float [ 0.000000e+00, %entry ], [ %add4, %do.body ]
  %d.0 = phi float [ 0.000000e+00, %entry ], [ %add6, %do.body ]
  %0 = load float, ptr %p.addr.0, align 4
  %add = fadd float %a.0, %0
  %at1 = getelementptr inbounds nuw i8, ptr %p.addr.0, i64 4
  %1 = load float, ptr %at1, align 4
  %add2 = fadd float %b.0, %1
  %at3 = getelementptr inbounds nuw i8, ptr %p.addr.0, i64 8
  %2 = load float, ptr %at3, align 4
  %add4 = fadd float %c.0, %2
  %at5 = getelementptr inbounds nuw i8, ptr %p.addr.0, i64 12
  %3 = load float, ptr %at5, align 4
  %add6 = fadd float %d.0, %3
  %add.ptr = getelementptr inbounds nuw i8, ptr %p.addr.0, i64 16
  %dec = add nsw i64 %n.addr.0, -1
  %tobool.not = icmp eq i64 %dec, 0
  br i1 %tobool.not, label %do.end, label %do.body

do.end:
  %add7 = fadd float %add, %add2
  %mul = fmul float %add7, %add4
  %div = fdiv float %mul, %add6
  ret float %div
}

; A vector multiply takes three times as long as a scalar one, and the next iteration waits for it.
define i32 @hash_states(ptr %p, i64 %n) {
entry:
  br label %do.body

do.body:
  %p.addr.0 = phi ptr [ %p, %entry ], [ %add.ptr, %do.body ]
  %n.addr.0 = phi i64 [ %n, %entry ], [ %dec, %do.body ]
  %a.0 = phi i32 [ 1, %entry ], [ %mul, %do.body ]
  %b.0 = phi i32 [ 2, %entry ], [ %mul3, %do.body ]
  %c.0 = phi i32 [ 3, %entry ], [ %mul6, %do.body ]
  %d.0 = phi i32 [ 4, %entry ], [ %mul9, %do.body ]
  %0 = load i32, ptr %p.addr.0, align 4
  %xor = xor i32 %0, %a.0
  %mul = mul i32 %xor, -1640531535
  %at1 = getelementptr inbounds nuw i8, ptr %p.addr.0, i64 4
  %1 = load i32, ptr %at1, align 4
  %xor2 = xor i32 %1, %b.0
  %mul3 = mul i32 %xor2, -1640531535
  %at4 = getelementptr inbounds nuw i8, ptr %p.addr.0, i64 8
  %2 = load i32, ptr %at4, align 4
  %xor5 = xor i32 %2, %c.0
  %mul6 = mul i32 %xor5, -1640531535
  %at7 = getelementptr inbounds nuw i8, ptr %p.addr.0, i64 12
  %3 = load i32, ptr %at7, align 4
  %xor8 = xor i32 %3, %d.0
  %mul9 = mul i32 %xor8, -1640531535
  %add.ptr = getelementptr inbounds nuw i8, ptr %p.addr.0, i64 16
  %dec = add nsw i64 %n.addr.0, -1
  %tobool.not = icmp eq i64 %dec, 0
  br i1 %tobool.not, label %do.end, label %do.body

do.end:
  %xor10 = xor i32 %mul6, %mul3
  %mul11 = mul i32 %xor10, %mul9
  %add = add i32 %mul11, %mul
  ret i32 %add
}

; A vector of the last four samples would span stores that are still in flight.
define void @feedback(ptr %y, ptr noalias %t, i64 %n) {
entry:
  %0 = load i32, ptr %t, align 4
  %at3 = getelementptr inbounds nuw i8, ptr %t, i64 4
  %1 = load i32, ptr %at3, align 4
  %at6 = getelementptr inbounds nuw i8, ptr %t, i64 8
  %2 = load i32, ptr %at6, align 4
  %at10 = getelementptr inbounds nuw i8, ptr %t, i64 12
  %3 = load i32, ptr %at10, align 4
  br label %do.body

do.body:
  %y.addr.0 = phi ptr [ %y, %entry ], [ %at2, %do.body ]
  %n.addr.0 = phi i64 [ %n, %entry ], [ %dec, %do.body ]
  %4 = load i32, ptr %y.addr.0, align 4
  %mul = mul nsw i32 %0, %4
  %at2 = getelementptr inbounds nuw i8, ptr %y.addr.0, i64 4
  %5 = load i32, ptr %at2, align 4
  %mul4 = mul nsw i32 %1, %5
  %add = add nsw i32 %mul4, %mul
  %at5 = getelementptr inbounds nuw i8, ptr %y.addr.0, i64 8
  %6 = load i32, ptr %at5, align 4
  %mul7 = mul nsw i32 %2, %6
  %add8 = add nsw i32 %add, %mul7
  %at9 = getelementptr inbounds nuw i8, ptr %y.addr.0, i64 12
  %7 = load i32, ptr %at9, align 4
  %mul11 = mul nsw i32 %3, %7
  %add12 = add nsw i32 %add8, %mul11
  %shr = ashr i32 %add12, 4
  %at13 = getelementptr inbounds nuw i8, ptr %y.addr.0, i64 16
  store i32 %shr, ptr %at13, align 4
  %8 = call i64 asm sideeffect "", "=r,0,~{dirflag},~{fpsr},~{flags}"(i64 %n.addr.0)
  %dec = add nsw i64 %8, -1
  %tobool.not = icmp eq i64 %dec, 0
  br i1 %tobool.not, label %do.end, label %do.body

do.end:
  ret void
}
