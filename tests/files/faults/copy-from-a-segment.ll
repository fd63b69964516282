; vplan opt --target x86-64-v3 --force-vf 4 --verify-each --remarks text -o /dev/null
; A copy from another address space is not spelled out.

define void @f(ptr noalias %out, ptr addrspace(256) %in, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %to = getelementptr inbounds [12 x i8], ptr %out, i64 %i
  call void @llvm.memcpy.p0.p256.i64(ptr %to, ptr addrspace(256) %in, i64 12, i1 false)
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %end, label %loop
end:
  ret void
}

declare void @llvm.memcpy.p0.p256.i64(ptr, ptr addrspace(256), i64, i1)
