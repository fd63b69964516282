/* What LLVM reads, though no compiler writes it. */
%word = type i32
%same = type %word %pair = type
  { %word, i8 }

@first = global i8 0 @second =
  global [2 x i8]
  [i8 1, i8 2],
  align 4 "key"="value"

declare void @callee()
  nounwind #0 declare void @other() #7

define %same @spread_out(%word %x, ptr %p) #8
  cold
  section "text"
{
  /* } ; " */ call void @callee()
    nounwind #9
  call void @callee() store %same %x, ptr %p, ; why
    !nontemporal !{i32 1}
  %field = getelementptr %pair, ptr %p, i64 0, i32 1
  %y = add %word %x, 1
  %z = call i32 @"llvm.abs.i32"(i32 %y, i1 false)
  ret i32 %z
}

define void @typed_pointers(i32 addrspace(1)* %p, void (i32)* %q, i8 (...)** %r) #0 personality { i8 } { i8 1 } {
  store i32 0, i32 addrspace(1)* %p
  call void (i32) %q(i32 1)
  ret void
}

attributes #0 = { optsize }
attributes #0 = { mustprogress }
