; vplan check --target x86-64-v4 --force-vf 4 --force-uf 1 --tail scalar --inputs 20
; Of a merged store and a merged load, only the absorbed parts alias, and they must keep their order.

define void @f(ptr %p, i1 %shifts, ptr noalias %out, ptr noalias %cs, i64 %n) {
entry:
  %by = select i1 %shifts, i64 16, i64 0
  %q = getelementptr i32, ptr %p, i64 %by
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i1, %end ]
  %prev = phi i32 [ 0, %entry ], [ %x, %end ]
  %cp = getelementptr i32, ptr %cs, i64 %i
  %c0 = load i32, ptr %cp
  %c = icmp sgt i32 %c0, 3
  %pp = getelementptr i32, ptr %p, i64 %i
  %qq = getelementptr i32, ptr %q, i64 %i
  br i1 %c, label %a, label %b
a:
  store i32 %prev, ptr %pp, !tbaa !12
  br label %mid
b:
  store i32 5, ptr %pp, !tbaa !11
  br label %mid
mid:
  %nc = icmp sle i32 %c0, 3
  br i1 %nc, label %e, label %d
d:
  %x1 = load i32, ptr %qq, !tbaa !12
  br label %end
e:
  %x2 = load i32, ptr %qq, !tbaa !13
  br label %end
end:
  %x = phi i32 [ %x1, %d ], [ %x2, %e ]
  %op = getelementptr i32, ptr %out, i64 %i
  store i32 %x, ptr %op
  %i1 = add i64 %i, 1
  %dn = icmp eq i64 %i1, %n
  br i1 %dn, label %exit, label %loop
exit:
  ret void
}
!0 = !{!"root"}
!1 = !{!"A", !0, i64 0}
!2 = !{!"B", !0, i64 0}
!3 = !{!"C", !0, i64 0}
!11 = !{!1, !1, i64 0}
!12 = !{!2, !2, i64 0}
!13 = !{!3, !3, i64 0}
