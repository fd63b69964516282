; vplan opt --target x86-64-v3 --passes 'regions-from-metadata<print-instruction-count>'

define i8 @marked(i8 %a) {
  %x = add i8 %a, 1, !sandboxvec !0
  %y = add i8 %x, 2, !sandboxvec !1
  %z = add i8 %y, 3
  br label %next
next:
  %w = add i8 %z, 4, !sandboxvec !0
  ret i8 %w, !sandboxvec !2
}

!0 = distinct !{!"sandboxregion"}
!1 = distinct !{!"sandboxregion"}
!2 = !{!"something else"}
