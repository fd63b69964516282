; vplan opt --target x86-64-v3 --remarks text

; The second check needs an address that the first version has two copies of.
define void @two(ptr %a, ptr %b, ptr %c, ptr noalias %table, i1 %more) {
entry:
  %b.0 = getelementptr double, ptr %b, i64 0
  %b.x0 = load double, ptr %b.0
  %d = load ptr, ptr %table
  %b.y0 = fdiv double 1.0, %b.x0
  %a.0 = getelementptr double, ptr %a, i64 0
  store double %b.y0, ptr %a.0
  %b.1 = getelementptr double, ptr %b, i64 1
  %b.x1 = load double, ptr %b.1
  %b.y1 = fdiv double 1.0, %b.x1
  %a.1 = getelementptr double, ptr %a, i64 1
  store double %b.y1, ptr %a.1
  %b.2 = getelementptr double, ptr %b, i64 2
  %b.x2 = load double, ptr %b.2
  %b.y2 = fdiv double 1.0, %b.x2
  %a.2 = getelementptr double, ptr %a, i64 2
  store double %b.y2, ptr %a.2
  %b.3 = getelementptr double, ptr %b, i64 3
  %b.x3 = load double, ptr %b.3
  %b.y3 = fdiv double 1.0, %b.x3
  %a.3 = getelementptr double, ptr %a, i64 3
  store double %b.y3, ptr %a.3
  br i1 %more, label %second, label %end

second:
  %d.0 = getelementptr double, ptr %d, i64 0
  %d.x0 = load double, ptr %d.0
  %d.y0 = fdiv double 1.0, %d.x0
  %c.0 = getelementptr double, ptr %c, i64 0
  store double %d.y0, ptr %c.0
  %d.1 = getelementptr double, ptr %d, i64 1
  %d.x1 = load double, ptr %d.1
  %d.y1 = fdiv double 1.0, %d.x1
  %c.1 = getelementptr double, ptr %c, i64 1
  store double %d.y1, ptr %c.1
  %d.2 = getelementptr double, ptr %d, i64 2
  %d.x2 = load double, ptr %d.2
  %d.y2 = fdiv double 1.0, %d.x2
  %c.2 = getelementptr double, ptr %c, i64 2
  store double %d.y2, ptr %c.2
  %d.3 = getelementptr double, ptr %d, i64 3
  %d.x3 = load double, ptr %d.3
  %d.y3 = fdiv double 1.0, %d.x3
  %c.3 = getelementptr double, ptr %c, i64 3
  store double %d.y3, ptr %c.3
  br label %end

end:
  ret void
}

declare void @use(ptr)

; A stack slot must stay in the entry block.
define void @late_slot(ptr %a, ptr %b) {
  %b.0 = getelementptr double, ptr %b, i64 0
  %b.x0 = load double, ptr %b.0
  %b.y0 = fdiv double 1.0, %b.x0
  %a.0 = getelementptr double, ptr %a, i64 0
  store double %b.y0, ptr %a.0
  %b.1 = getelementptr double, ptr %b, i64 1
  %b.x1 = load double, ptr %b.1
  %b.y1 = fdiv double 1.0, %b.x1
  %a.1 = getelementptr double, ptr %a, i64 1
  store double %b.y1, ptr %a.1
  %b.2 = getelementptr double, ptr %b, i64 2
  %b.x2 = load double, ptr %b.2
  %b.y2 = fdiv double 1.0, %b.x2
  %a.2 = getelementptr double, ptr %a, i64 2
  store double %b.y2, ptr %a.2
  %b.3 = getelementptr double, ptr %b, i64 3
  %b.x3 = load double, ptr %b.3
  %b.y3 = fdiv double 1.0, %b.x3
  %a.3 = getelementptr double, ptr %a, i64 3
  store double %b.y3, ptr %a.3
  %slot = alloca i64
  call void @use(ptr %slot)
  ret void
}
