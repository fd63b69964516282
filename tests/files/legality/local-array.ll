; vplan explain --target x86-64-v3 --force-vf 4 --force-uf 1 --tail scalar --verify-each
; No loaded pointer can reach an array whose address goes only to lifetime markers and memcpy. Once it is passed to a
; call, one can.

define void @kept(ptr %p, ptr %o, i64 %n) {
entry:
  %a = alloca [64 x i32], align 16
  call void @llvm.lifetime.start.p0(ptr nonnull %a)
  %cmp5 = icmp sgt i64 %n, 0
  br i1 %cmp5, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  %mul = shl nsw i64 %n, 2
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %o, ptr nonnull align 16 %a, i64 %mul, i1 false)
  call void @llvm.lifetime.end.p0(ptr nonnull %a)
  ret void
for.body:
  %i.06 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw ptr, ptr %p, i64 %i.06
  %0 = load ptr, ptr %arrayidx, align 8
  %1 = load i32, ptr %0, align 4
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %a, i64 %i.06
  store i32 %1, ptr %arrayidx1, align 4
  %inc = add nuw nsw i64 %i.06, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

declare void @llvm.lifetime.start.p0(ptr captures(none))

declare void @llvm.lifetime.end.p0(ptr captures(none))

declare void @llvm.memcpy.p0.p0.i64(ptr noalias captures(none), ptr noalias captures(none), i64, i1 immarg)

define void @passed(ptr %p, i64 %n) {
entry:
  %a = alloca [64 x i32], align 16
  call void @llvm.lifetime.start.p0(ptr nonnull %a)
  call void @use(ptr nonnull %a)
  %cmp4 = icmp sgt i64 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup
for.cond.cleanup:
  call void @use(ptr nonnull %a)
  call void @llvm.lifetime.end.p0(ptr nonnull %a)
  ret void
for.body:
  %i.05 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw ptr, ptr %p, i64 %i.05
  %0 = load ptr, ptr %arrayidx, align 8
  %1 = load i32, ptr %0, align 4
  %arrayidx1 = getelementptr inbounds nuw i32, ptr %a, i64 %i.05
  store i32 %1, ptr %arrayidx1, align 4
  %inc = add nuw nsw i64 %i.05, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

declare void @use(ptr noundef)
