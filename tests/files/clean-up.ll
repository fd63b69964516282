; vplan opt --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --passes loop-vectorize --remarks text
; A phi of equal values is that value, and the markers of a lifetime are no calls.

declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)
declare void @use(ptr)

define void @same_bound(ptr noalias %a, i64 %n) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %bound = phi i64 [ %n, %entry ], [ %n, %loop ]
  %p = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 7, ptr %p, align 4
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %bound
  br i1 %done, label %exit, label %loop

exit:
  ret void
}

; The slot that only the code after the loop marks keeps its markers.
define void @marked_slot(ptr noalias %a, i64 %n) {
entry:
  %slot = alloca i32, align 4
  %other = alloca i32, align 4
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.lifetime.start.p0(ptr %slot)
  %p = getelementptr inbounds i32, ptr %a, i64 %i
  store i32 7, ptr %p, align 4
  call void @llvm.lifetime.end.p0(ptr %slot)
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop

exit:
  call void @llvm.lifetime.start.p0(ptr %other)
  call void @use(ptr %other)
  call void @llvm.lifetime.end.p0(ptr %other)
  ret void
}
