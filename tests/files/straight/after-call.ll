; vplan opt --target x86-64-v3 --remarks text

; The callee has just stored the words, and one load of them all would wait for that.
define void @after_call(ptr noalias %out, ptr noalias %key) {
entry:
  call void @expand(ptr %key)
  %0 = load i32, ptr %key, align 4
  %xor = xor i32 %0, 1
  store i32 %xor, ptr %out, align 4
  %at2 = getelementptr inbounds nuw i8, ptr %key, i64 4
  %1 = load i32, ptr %at2, align 4
  %xor3 = xor i32 %1, 2
  %at4 = getelementptr inbounds nuw i8, ptr %out, i64 4
  store i32 %xor3, ptr %at4, align 4
  %at5 = getelementptr inbounds nuw i8, ptr %key, i64 8
  %2 = load i32, ptr %at5, align 4
  %xor6 = xor i32 %2, 3
  %at7 = getelementptr inbounds nuw i8, ptr %out, i64 8
  store i32 %xor6, ptr %at7, align 4
  %at8 = getelementptr inbounds nuw i8, ptr %key, i64 12
  %3 = load i32, ptr %at8, align 4
  %xor9 = xor i32 %3, 4
  %at10 = getelementptr inbounds nuw i8, ptr %out, i64 12
  store i32 %xor9, ptr %at10, align 4
  ret void
}

declare void @expand(ptr)

; The same words, where the callee was given others.
define void @after_other_call(ptr noalias %out, ptr noalias %key, ptr %other) {
entry:
  call void @expand(ptr %other)
  %0 = load i32, ptr %key, align 4
  %xor = xor i32 %0, 1
  store i32 %xor, ptr %out, align 4
  %at2 = getelementptr inbounds nuw i8, ptr %key, i64 4
  %1 = load i32, ptr %at2, align 4
  %xor3 = xor i32 %1, 2
  %at4 = getelementptr inbounds nuw i8, ptr %out, i64 4
  store i32 %xor3, ptr %at4, align 4
  %at5 = getelementptr inbounds nuw i8, ptr %key, i64 8
  %2 = load i32, ptr %at5, align 4
  %xor6 = xor i32 %2, 3
  %at7 = getelementptr inbounds nuw i8, ptr %out, i64 8
  store i32 %xor6, ptr %at7, align 4
  %at8 = getelementptr inbounds nuw i8, ptr %key, i64 12
  %3 = load i32, ptr %at8, align 4
  %xor9 = xor i32 %3, 4
  %at10 = getelementptr inbounds nuw i8, ptr %out, i64 12
  store i32 %xor9, ptr %at10, align 4
  ret void
}

; A prefetch is no call, and writes nothing.
define void @after_prefetch(ptr noalias %out, ptr noalias %key) {
entry:
  call void @llvm.prefetch.p0(ptr %key, i32 0, i32 3, i32 1)
  %0 = load double, ptr %key, align 8
  %1 = fmul double %0, 3.0
  store double %1, ptr %out, align 8
  %at1 = getelementptr inbounds nuw i8, ptr %key, i64 8
  %2 = load double, ptr %at1, align 8
  %3 = fmul double %2, 5.0
  %at2 = getelementptr inbounds nuw i8, ptr %out, i64 8
  store double %3, ptr %at2, align 8
  ret void
}

declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
