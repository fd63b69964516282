; vplan opt --target x86-64-v3 --passes 'bottom-up-vec<>'

; The value that is stored must be the one that was tested, and a second `freeze` may choose another.
define void @frozen(ptr noalias %out, i32 %a, i32 %b, i32 %c) {
entry:
  %x = freeze i32 %a
  %is_large = icmp ugt i32 %x, 1
  br i1 %is_large, label %store, label %end

store:
  %y = freeze i32 %b
  %z = freeze i32 %c
  store i32 %x, ptr %out
  %out.1 = getelementptr i32, ptr %out, i64 1
  store i32 %y, ptr %out.1
  %out.2 = getelementptr i32, ptr %out, i64 2
  store i32 %z, ptr %out.2
  br label %end

end:
  ret void
}

; A vector may take a reciprocal where the scalar divides.
define void @approximate(ptr noalias %out, float %a, float %b, float %c) {
entry:
  %x = fdiv arcp float 3.0, %a
  %is_large = fcmp ogt float %x, 1.0
  br i1 %is_large, label %store, label %end

store:
  %y = fdiv arcp float 3.0, %b
  %z = fdiv arcp float 3.0, %c
  store float %x, ptr %out
  %out.1 = getelementptr float, ptr %out, i64 1
  store float %y, ptr %out.1
  %out.2 = getelementptr float, ptr %out, i64 2
  store float %z, ptr %out.2
  br label %end

end:
  ret void
}

; An exact division may be done again.
define void @exact(ptr noalias %out, float %a, float %b, float %c) {
entry:
  %x = fdiv float 3.0, %a
  %is_large = fcmp ogt float %x, 1.0
  br i1 %is_large, label %store, label %end

store:
  %y = fdiv float 3.0, %b
  %z = fdiv float 3.0, %c
  store float %x, ptr %out
  %out.1 = getelementptr float, ptr %out, i64 1
  store float %y, ptr %out.1
  %out.2 = getelementptr float, ptr %out, i64 2
  store float %z, ptr %out.2
  br label %end

end:
  ret void
}

; That does not pay for the sake of one other lane.
define void @one_other(ptr noalias %out, float %a, float %b) {
entry:
  %x = fdiv float 3.0, %a
  %is_large = fcmp ogt float %x, 1.0
  br i1 %is_large, label %store, label %end

store:
  %y = fdiv float 3.0, %b
  store float %x, ptr %out
  %out.1 = getelementptr float, ptr %out, i64 1
  store float %y, ptr %out.1
  br label %end

end:
  ret void
}
