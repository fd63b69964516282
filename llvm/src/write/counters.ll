
; Writes the counts of loops to a file. Each module that counts has this code, and the linker keeps one copy for each
; program or shared library. The 1 in the names changes with the layout of the tables, so that objects of any two
; releases can be linked.
;
; A module is { next module, pieces, number of pieces, text, buffer }. A piece is { length of its text, counter }; one
; with no counter ends a line. A counter has 32 copies, 64 bytes apart.

$vplan.counts.1 = comdat any

@vplan.counts.1.modules = linkonce_odr hidden global ptr null, comdat($vplan.counts.1)
@vplan.counts.1.path = linkonce_odr hidden global [8192 x i8] zeroinitializer, comdat($vplan.counts.1)
@vplan.counts.variable = private constant [13 x i8] c"VPLAN_COUNTS\00"
@vplan.counts.default = private constant [13 x i8] c"vplan.counts\00"

declare ptr @getenv(ptr)
declare i32 @pthread_atfork(ptr, ptr, ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define internal void @vplan.counts.start() ATTRIBUTES {
  call void @vplan.counts.1.register(ptr @vplan.counts.module)
  ret void
}

define linkonce_odr hidden i64 @vplan.counts.1.system(i64 %number, i64 %a, i64 %b, i64 %c, i64 %d) ATTRIBUTES comdat($vplan.counts.1) {
  %result = call i64 asm sideeffect SYSTEM_CALL(i64 %number, i64 %a, i64 %b, i64 %c, i64 %d)
  ret i64 %result
}

; The loader runs one constructor at a time, so the list needs no lock.
define linkonce_odr hidden void @vplan.counts.1.register(ptr %module) ATTRIBUTES comdat($vplan.counts.1) {
entry:
  %others = load ptr, ptr @vplan.counts.1.modules
  store ptr %others, ptr %module
  store ptr %module, ptr @vplan.counts.1.modules
  %is.first = icmp eq ptr %others, null
  br i1 %is.first, label %first, label %done

first:
  call void @vplan.counts.1.find.path()
  %registered = call i32 @pthread_atfork(ptr null, ptr null, ptr @vplan.counts.1.forget)
  br label %done

done:
  ret void
}

; This is done at the start, since a program may change its folder or its environment.
define linkonce_odr hidden void @vplan.counts.1.find.path() ATTRIBUTES comdat($vplan.counts.1) {
entry:
  %value = call ptr @getenv(ptr @vplan.counts.variable)
  %is.unset = icmp eq ptr %value, null
  %given = select i1 %is.unset, ptr @vplan.counts.default, ptr %value
  %initial = load i8, ptr %given
  %is.empty = icmp eq i8 %initial, 0
  %name = select i1 %is.empty, ptr @vplan.counts.default, ptr %given
  %is.absolute = icmp eq i8 %initial, 47
  br i1 %is.absolute, label %copy, label %relative

relative:
  %path = ptrtoint ptr @vplan.counts.1.path to i64
  %length = call i64 @vplan.counts.1.system(i64 SYS_GETCWD, i64 %path, i64 4096, i64 0, i64 0)
  %has.folder = icmp sgt i64 %length, 0
  br i1 %has.folder, label %separate, label %copy

separate:
  %after = getelementptr i8, ptr @vplan.counts.1.path, i64 %length
  %terminator = getelementptr i8, ptr %after, i64 -1
  store i8 47, ptr %terminator
  br label %copy

; A name that is cut short here is longer than any that can be opened.
copy:
  %at = phi i64 [ 0, %entry ], [ 0, %relative ], [ %length, %separate ], [ %next, %copy ]
  %from = phi ptr [ %name, %entry ], [ %name, %relative ], [ %name, %separate ], [ %from.next, %copy ]
  %byte = load i8, ptr %from
  %to = getelementptr i8, ptr @vplan.counts.1.path, i64 %at
  store i8 %byte, ptr %to
  %next = add i64 %at, 1
  %from.next = getelementptr i8, ptr %from, i64 1
  %is.end = icmp eq i8 %byte, 0
  %is.full = icmp eq i64 %next, 8191
  %stops = or i1 %is.end, %is.full
  br i1 %stops, label %done, label %copy

done:
  ret void
}

; Gives the sum of a counter's copies, and makes them zero. A page that was never written stays so.
define linkonce_odr hidden i64 @vplan.counts.1.take(ptr %counter) ATTRIBUTES comdat($vplan.counts.1) {
entry:
  br label %look

look:
  %shard = phi i64 [ 0, %entry ], [ %next, %add ]
  %sum = phi i64 [ 0, %entry ], [ %total, %add ]
  %copy = getelementptr [8 x i64], ptr %counter, i64 %shard
  %seen = load atomic i64, ptr %copy monotonic, align 8
  %is.zero = icmp eq i64 %seen, 0
  br i1 %is.zero, label %add, label %clear

clear:
  store atomic i64 0, ptr %copy monotonic, align 8
  br label %add

add:
  %total = add i64 %sum, %seen
  %next = add i64 %shard, 1
  %is.last = icmp eq i64 %next, 32
  br i1 %is.last, label %done, label %look

done:
  ret i64 %total
}

; Writes a number in decimal, and gives the place after it.
define linkonce_odr hidden ptr @vplan.counts.1.print(ptr %to, i64 %number) ATTRIBUTES comdat($vplan.counts.1) {
entry:
  %high = udiv i64 %number, 10
  %is.digit = icmp eq i64 %high, 0
  br i1 %is.digit, label %last, label %others

others:
  %after = call ptr @vplan.counts.1.print(ptr %to, i64 %high)
  br label %last

last:
  %at = phi ptr [ %to, %entry ], [ %after, %others ]
  %low = urem i64 %number, 10
  %digit = trunc i64 %low to i8
  %character = add i8 %digit, 48
  store i8 %character, ptr %at
  %end = getelementptr i8, ptr %at, i64 1
  ret ptr %end
}

; Takes the counts of a module into its buffer, as the lines that have any, and gives their length.
define linkonce_odr hidden i64 @vplan.counts.1.format(ptr %module) ATTRIBUTES comdat($vplan.counts.1) {
entry:
  %pieces.field = getelementptr ptr, ptr %module, i64 1
  %count.field = getelementptr ptr, ptr %module, i64 2
  %text.field = getelementptr ptr, ptr %module, i64 3
  %buffer.field = getelementptr ptr, ptr %module, i64 4
  %pieces = load ptr, ptr %pieces.field
  %count = load i64, ptr %count.field
  %text = load ptr, ptr %text.field
  %buffer = load ptr, ptr %buffer.field
  br label %piece

piece:
  %index = phi i64 [ 0, %entry ], [ %index.next, %next ]
  %from = phi ptr [ %text, %entry ], [ %from.next, %next ]
  %to = phi ptr [ %buffer, %entry ], [ %to.next, %next ]
  %line = phi ptr [ %buffer, %entry ], [ %line.next, %next ]
  %any = phi i64 [ 0, %entry ], [ %any.next, %next ]
  %length.field = getelementptr { i64, ptr }, ptr %pieces, i64 %index, i32 0
  %counter.field = getelementptr { i64, ptr }, ptr %pieces, i64 %index, i32 1
  %length = load i64, ptr %length.field
  %counter = load ptr, ptr %counter.field
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %length, i1 false)
  %from.next = getelementptr i8, ptr %from, i64 %length
  %copied = getelementptr i8, ptr %to, i64 %length
  %ends.line = icmp eq ptr %counter, null
  br i1 %ends.line, label %close, label %number

number:
  %value = call i64 @vplan.counts.1.take(ptr %counter)
  %printed = call ptr @vplan.counts.1.print(ptr %copied, i64 %value)
  %with.value = or i64 %any, %value
  br label %next

close:
  %never.ran = icmp eq i64 %any, 0
  %kept = select i1 %never.ran, ptr %line, ptr %copied
  br label %next

next:
  %to.next = phi ptr [ %printed, %number ], [ %kept, %close ]
  %line.next = phi ptr [ %line, %number ], [ %kept, %close ]
  %any.next = phi i64 [ %with.value, %number ], [ 0, %close ]
  %index.next = add i64 %index, 1
  %is.last = icmp eq i64 %index.next, %count
  br i1 %is.last, label %done, label %piece

done:
  %start = ptrtoint ptr %buffer to i64
  %end = ptrtoint ptr %to.next to i64
  %size = sub i64 %end, %start
  ret i64 %size
}

; After a fork, what has been counted so far is the parent's to write.
define linkonce_odr hidden void @vplan.counts.1.forget() ATTRIBUTES comdat($vplan.counts.1) {
entry:
  br label %find

find:
  %link = phi ptr [ @vplan.counts.1.modules, %entry ], [ %module, %piece.done ]
  %module = load ptr, ptr %link
  %is.end = icmp eq ptr %module, null
  br i1 %is.end, label %done, label %open

open:
  %pieces.field = getelementptr ptr, ptr %module, i64 1
  %count.field = getelementptr ptr, ptr %module, i64 2
  %pieces = load ptr, ptr %pieces.field
  %count = load i64, ptr %count.field
  br label %piece

piece:
  %index = phi i64 [ 0, %open ], [ %index.next, %piece.done ]
  %counter.field = getelementptr { i64, ptr }, ptr %pieces, i64 %index, i32 1
  %counter = load ptr, ptr %counter.field
  %ends.line = icmp eq ptr %counter, null
  br i1 %ends.line, label %piece.done, label %clear

clear:
  %dropped = call i64 @vplan.counts.1.take(ptr %counter)
  br label %piece.done

piece.done:
  %index.next = add i64 %index, 1
  %is.last = icmp eq i64 %index.next, %count
  br i1 %is.last, label %find, label %piece

done:
  ret void
}

; One write to the end of a file keeps a module's lines together, however many processes append at once. Gives 0, or
; the negated error.
define linkonce_odr hidden i64 @vplan.counts.1.append(i64 %file, ptr %module) ATTRIBUTES comdat($vplan.counts.1) {
entry:
  %size = call i64 @vplan.counts.1.format(ptr %module)
  %buffer.field = getelementptr ptr, ptr %module, i64 4
  %buffer = load ptr, ptr %buffer.field
  %start = ptrtoint ptr %buffer to i64
  br label %test

test:
  %written = phi i64 [ 0, %entry ], [ %written, %write ], [ %more, %judge ]
  %left = sub i64 %size, %written
  %is.done = icmp eq i64 %left, 0
  br i1 %is.done, label %done, label %write

write:
  %from = add i64 %start, %written
  %result = call i64 @vplan.counts.1.system(i64 SYS_WRITE, i64 %file, i64 %from, i64 %left, i64 0)
  %was.interrupted = icmp eq i64 %result, -4
  br i1 %was.interrupted, label %test, label %judge

judge:
  %more = add i64 %written, %result
  %has.failed = icmp sle i64 %result, 0
  br i1 %has.failed, label %done, label %test

done:
  %error = phi i64 [ 0, %test ], [ %result, %judge ]
  ret i64 %error
}

; Each module's destructor calls this, and the first writes them all.
define linkonce_odr hidden void @vplan.counts.1.finish() ATTRIBUTES comdat($vplan.counts.1) {
entry:
  %signals = alloca i64
  %old.signals = alloca i64
  %no.time = alloca [2 x i64]
  %first = load ptr, ptr @vplan.counts.1.modules
  store ptr null, ptr @vplan.counts.1.modules
  %is.written = icmp eq ptr %first, null
  br i1 %is.written, label %done, label %open

; AT_FDCWD, and O_WRONLY | O_CREAT | O_NOCTTY | O_APPEND | O_NONBLOCK | O_CLOEXEC. A pipe that nobody reads would block.
open:
  %path = ptrtoint ptr @vplan.counts.1.path to i64
  %file = call i64 @vplan.counts.1.system(i64 SYS_OPENAT, i64 -100, i64 %path, i64 527681, i64 438)
  %is.open = icmp sge i64 %file, 0
  br i1 %is.open, label %prepare, label %done

; F_SETFL with O_APPEND alone lets writes wait. SIGPIPE and SIGXFSZ are blocked, since either would end the program.
prepare:
  %waits = call i64 @vplan.counts.1.system(i64 SYS_FCNTL, i64 %file, i64 4, i64 1024, i64 0)
  store i64 16781312, ptr %signals
  store [2 x i64] zeroinitializer, ptr %no.time
  %set = ptrtoint ptr %signals to i64
  %old.set = ptrtoint ptr %old.signals to i64
  %timeout = ptrtoint ptr %no.time to i64
  %blocked = call i64 @vplan.counts.1.system(i64 SYS_SIGPROCMASK, i64 0, i64 %set, i64 %old.set, i64 8)
  br label %write

write:
  %module = phi ptr [ %first, %prepare ], [ %next, %go.on ]
  %error = call i64 @vplan.counts.1.append(i64 %file, ptr %module)
  ; EPIPE and EFBIG come with those signals.
  switch i64 %error, label %close [
    i64 0, label %go.on
    i64 -32, label %drop.signal
    i64 -27, label %drop.signal
  ]

go.on:
  %next = load ptr, ptr %module
  %is.last = icmp eq ptr %next, null
  br i1 %is.last, label %close, label %write

drop.signal:
  %dropped = call i64 @vplan.counts.1.system(i64 SYS_SIGTIMEDWAIT, i64 %set, i64 0, i64 %timeout, i64 8)
  br label %close

close:
  %restored = call i64 @vplan.counts.1.system(i64 SYS_SIGPROCMASK, i64 2, i64 %old.set, i64 0, i64 8)
  %closed = call i64 @vplan.counts.1.system(i64 SYS_CLOSE, i64 %file, i64 0, i64 0, i64 0)
  br label %done

done:
  ret void
}

