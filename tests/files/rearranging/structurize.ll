; vplan opt --passes 'structurize<markers>' --remarks text

declare void @work(i32) convergent
declare i1 @test()
declare i32 @personality(...)

define void @short_circuit(i1 %a, i1 %b) {
entry:
  br i1 %a, label %then, label %second

second:
  br i1 %b, label %then, label %end

then:
  call void @work(i32 1)
  br label %end

end:
  ret void
}

define i32 @break_out_of_two(i32 %n) {
entry:
  br label %outer

outer:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br label %inner

inner:
  %found = call i1 @test()
  br i1 %found, label %end, label %more

more:
  %again = call i1 @test()
  br i1 %again, label %inner, label %latch

latch:
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %end, label %outer

end:
  %r = phi i32 [ %i, %inner ], [ -1, %latch ]
  ret i32 %r
}

define void @two_entries(i1 %a) {
entry:
  br i1 %a, label %left, label %right

left:
  call void @work(i32 1)
  br label %right

right:
  call void @work(i32 2)
  br label %left
}

define void @indirect(ptr %to) {
entry:
  indirectbr ptr %to, [label %end]

end:
  ret void
}

define void @exceptions() personality ptr @personality {
entry:
  invoke void @work(i32 1) to label %end unwind label %pad

pad:
  %caught = landingpad { ptr, i32 } cleanup
  br label %end

end:
  ret void
}
