; vplan opt --target x86-64-v3 --remarks text

; A store may hit what the next lane loads. One check of the distance lets the vectors run, also in place.
define void @quotients(ptr %out, ptr %in) {
entry:
  %0 = load float, ptr %in, align 4
  %div = fdiv float 1.000000e+00, %0
  store float %div, ptr %out, align 4
  %at.1 = getelementptr inbounds nuw i8, ptr %in, i64 4
  %1 = load float, ptr %at.1, align 4
  %div.1 = fdiv float 1.000000e+00, %1
  %at2.1 = getelementptr inbounds nuw i8, ptr %out, i64 4
  store float %div.1, ptr %at2.1, align 4
  %at.2 = getelementptr inbounds nuw i8, ptr %in, i64 8
  %2 = load float, ptr %at.2, align 4
  %div.2 = fdiv float 1.000000e+00, %2
  %at2.2 = getelementptr inbounds nuw i8, ptr %out, i64 8
  store float %div.2, ptr %at2.2, align 4
  %at.3 = getelementptr inbounds nuw i8, ptr %in, i64 12
  %3 = load float, ptr %at.3, align 4
  %div.3 = fdiv float 1.000000e+00, %3
  %at2.3 = getelementptr inbounds nuw i8, ptr %out, i64 12
  store float %div.3, ptr %at2.3, align 4
  %at.4 = getelementptr inbounds nuw i8, ptr %in, i64 16
  %4 = load float, ptr %at.4, align 4
  %div.4 = fdiv float 1.000000e+00, %4
  %at2.4 = getelementptr inbounds nuw i8, ptr %out, i64 16
  store float %div.4, ptr %at2.4, align 4
  %at.5 = getelementptr inbounds nuw i8, ptr %in, i64 20
  %5 = load float, ptr %at.5, align 4
  %div.5 = fdiv float 1.000000e+00, %5
  %at2.5 = getelementptr inbounds nuw i8, ptr %out, i64 20
  store float %div.5, ptr %at2.5, align 4
  %at.6 = getelementptr inbounds nuw i8, ptr %in, i64 24
  %6 = load float, ptr %at.6, align 4
  %div.6 = fdiv float 1.000000e+00, %6
  %at2.6 = getelementptr inbounds nuw i8, ptr %out, i64 24
  store float %div.6, ptr %at2.6, align 4
  %at.7 = getelementptr inbounds nuw i8, ptr %in, i64 28
  %7 = load float, ptr %at.7, align 4
  %div.7 = fdiv float 1.000000e+00, %7
  %at2.7 = getelementptr inbounds nuw i8, ptr %out, i64 28
  store float %div.7, ptr %at2.7, align 4
  ret void
}

; This is too little work to pay for a check.
define void @pair(ptr %out, ptr %in) {
entry:
  %0 = load i64, ptr %in, align 8
  %add = add nsw i64 %0, 1
  store i64 %add, ptr %out, align 8
  %at2 = getelementptr inbounds nuw i8, ptr %in, i64 8
  %1 = load i64, ptr %at2, align 8
  %add3 = add nsw i64 %1, 2
  %at4 = getelementptr inbounds nuw i8, ptr %out, i64 8
  store i64 %add3, ptr %at4, align 8
  ret void
}
