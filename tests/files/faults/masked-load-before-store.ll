; vplan opt --target x86-64-v3 --force-vf 8 --force-uf 1 --tail scalar
; The masked load is frozen. Otherwise LLVM 22 folds the select into it, and moves it past the store.
define void @take(ptr noalias %out, ptr noalias %slots, ptr noalias %marks) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %join ]
  %mark.at = getelementptr inbounds i32, ptr %marks, i64 %i
  %mark = load i32, ptr %mark.at, align 4
  %is.marked = icmp ne i32 %mark, 0
  br i1 %is.marked, label %then, label %join

then:
  %slot = getelementptr inbounds i32, ptr %slots, i64 %i
  %old = load i32, ptr %slot, align 4
  store i32 0, ptr %slot, align 4
  br label %join

join:
  %taken = phi i32 [ %old, %then ], [ 5, %loop ]
  %to = getelementptr inbounds i32, ptr %out, i64 %i
  store i32 %taken, ptr %to, align 4
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 1024
  br i1 %done, label %exit, label %loop

exit:
  ret void
}
