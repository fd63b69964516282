; vplan opt --target x86-64-v3 --remarks text

; Two quotients take as long as one, which pays for the extract.
define void @arguments(ptr %p, ptr %q) {
entry:
  %0 = load double, ptr %p, align 8
  %1 = load double, ptr %q, align 8
  %div = fdiv double %0, %1
  %at2 = getelementptr inbounds nuw i8, ptr %p, i64 8
  %2 = load double, ptr %at2, align 8
  %at3 = getelementptr inbounds nuw i8, ptr %q, i64 8
  %3 = load double, ptr %at3, align 8
  %div4 = fdiv double %2, %3
  call void @use(double %div, double %div4)
  ret void
}

declare void @use(double noundef, double noundef)

; Two sums do not.
define i64 @cheap(ptr %p, ptr %q) {
entry:
  %0 = load i64, ptr %p, align 8
  %1 = load i64, ptr %q, align 8
  %add = add nsw i64 %1, %0
  %at2 = getelementptr inbounds nuw i8, ptr %p, i64 8
  %2 = load i64, ptr %at2, align 8
  %at3 = getelementptr inbounds nuw i8, ptr %q, i64 8
  %3 = load i64, ptr %at3, align 8
  %add4 = add nsw i64 %3, %2
  %div = sdiv i64 %add, %add4
  ret i64 %div
}
