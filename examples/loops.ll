; Three loops to try vplan on. Each stands under the C that it comes from.

target triple = "x86_64-unknown-linux-gnu"

; for (long i = 0; i < n; i++) y[i] += a * x[i];
define void @scale_and_add(ptr %y, ptr %x, float %a, i64 %n) #0 {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %loop, label %done
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %x.at = getelementptr inbounds float, ptr %x, i64 %i
  %y.at = getelementptr inbounds float, ptr %y, i64 %i
  %x.i = load float, ptr %x.at, align 4
  %y.i = load float, ptr %y.at, align 4
  %scaled = fmul float %a, %x.i
  %sum = fadd float %y.i, %scaled
  store float %sum, ptr %y.at, align 4
  %next = add nuw nsw i64 %i, 1
  %end = icmp eq i64 %next, %n
  br i1 %end, label %done, label %loop
done:
  ret void
}

; for (long i = 0; i < n; i++) lines += text[i] == '\n';
define i64 @count_lines(ptr %text, i64 %n) #0 {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %loop, label %done
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %lines = phi i64 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr inbounds i8, ptr %text, i64 %i
  %byte = load i8, ptr %at, align 1
  %is.newline = icmp eq i8 %byte, 10
  %one = zext i1 %is.newline to i64
  %more = add i64 %lines, %one
  %next = add nuw nsw i64 %i, 1
  %end = icmp eq i64 %next, %n
  br i1 %end, label %done, label %loop
done:
  %total = phi i64 [ 0, %entry ], [ %more, %loop ]
  ret i64 %total
}

; for (long i = 0; i < n; i++) v[i] = level = level * level + v[i];
define void @feedback(ptr %v, i64 %n) #0 {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %loop, label %done
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %level = phi i32 [ 0, %entry ], [ %raised, %loop ]
  %at = getelementptr inbounds i32, ptr %v, i64 %i
  %v.i = load i32, ptr %at, align 4
  %square = mul i32 %level, %level
  %raised = add i32 %square, %v.i
  store i32 %raised, ptr %at, align 4
  %next = add nuw nsw i64 %i, 1
  %end = icmp eq i64 %next, %n
  br i1 %end, label %done, label %loop
done:
  ret void
}

attributes #0 = { "target-cpu"="x86-64-v3" }
