; vplan opt --target x86-64-v3 --passes 'bottom-up-vec<>' --remarks text

; What reads the first store sinks below the second.
define i32 @sinks(ptr noalias %out) {
  store i32 1, ptr %out
  %seen = load i32, ptr %out
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 2, ptr %out.1
  ret i32 %seen
}

; The call may not return, and then only the first store has happened.
define void @may_leave(ptr noalias %out) {
  store i32 1, ptr %out
  call void @stop()
  %out.1 = getelementptr i8, ptr %out, i64 4
  store i32 2, ptr %out.1
  ret void
}

; The scope starts anew, so it does not say that the load is apart from the stores.
define void @renewed_scope(ptr %p, ptr %q) {
  store i32 1, ptr %p, !alias.scope !0
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  %seen = load i32, ptr %q, !noalias !0
  %p.1 = getelementptr i8, ptr %p, i64 4
  store i32 %seen, ptr %p.1, !alias.scope !0
  ret void
}

define void @one_scope(ptr %p, ptr %q) {
  store i32 1, ptr %p, !alias.scope !0
  %seen = load i32, ptr %q, !noalias !0
  %p.1 = getelementptr i8, ptr %p, i64 4
  store i32 %seen, ptr %p.1, !alias.scope !0
  ret void
}

declare void @stop() memory(none)

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
