#!/usr/bin/env bats
# Programs that run on more than one stack: Go, signal stacks and coroutines.

load ../live

# check_go [BUILD_FLAG]...
check_go() {
	local worker='runtime.goexit;(main.main.[a-z0-9]+;)?main.repeat' line
	require_program go
	go build -o program "$@" "$PROGRAMS/busy.go"
	record -- ./program
	assert_stacks stacks main.inner "$worker;main.compute;main.inlined;main.inner"
	line=$(grep -n '^func inlined' "$PROGRAMS/busy.go" | cut -d: -f1)
	assert_all stacks 'leaf == "main.inner"' \
		"frame(\"main.inlined\") | .inlined and .line == $line and (.file | endswith(\"/busy.go\"))"
	assert_all stacks 'call_path | test("main.clock;time.Now;")' "call_path | test(\"^$worker;main.clock;\")"
	assert_all stacks 'call_path | test("main.descend;runtime.morestack;runtime.newstack")' \
		'(call_path | startswith("runtime.goexit;main.grow.func1;main.descend;")) or
			(leaf == "runtime.copystack" and .stop == "memory_missing")'
	assert_equal "$(query stacks 'map(select(leaf)) | (map(select(.stop == "root")) | length) / length >= 0.99')" true
}

@test "a Go program" {
	check_go
}

@test "a Go program whose tables lld leaves to the loader" {
	check_go -buildmode=pie -ldflags='-s -w -linkmode=external -extldflags=-fuse-ld=lld'
}

@test "a fiber's first frame is its root" {
	compile program "$PROGRAMS/fiber.cc" -lboost_context
	record -- ./program
	assert_stacks stacks spin 'make_fcontext;.*;spin'
}

@test "a call onto a second stack leads back to the first" {
	require_x86_64
	compile program "$PROGRAMS/two_stacks.c"
	record -- ./program
	# The other stack is known from the first sample on it.
	query stacks '.[(map(leaf) | index("on_heap")):][]' >later
	assert_stacks later on_heap "$MAIN;call_on;body;on_heap"
	assert_stacks later on_own "$MAIN;call_on;body;call_on;on_own"
}

@test "a stripped, position-independent Go program" {
	check_go -buildmode=pie -ldflags='-s -w'
}

@test "Go that calls C that calls Go" {
	local caller='runtime.goexit;runtime.main;main.main;main._Cfunc_in_c;runtime.cgocall'
	require_program go
	(cd "$PROGRAMS/cgo" && go build -buildvcs=false -buildmode=pie -o "$BATS_TEST_TMPDIR/program")
	record -- ./program
	assert_stacks stacks in_c "$caller;runtime.asmcgocall;in_c"
	assert_stacks stacks main.back "$caller;runtime.systemstack_switch;runtime.cgocallback;.*;main.back"
}

@test "a handler on an alternate stack leads to the code that it interrupted" {
	compile program "$PROGRAMS/switched.c"
	record -- ./program
	assert_stacks stacks handler "$MAIN;interrupted;.*;handler"
	record -- ./program within
	assert_stacks stacks handler "$MAIN;interrupted;.*;handler"
}

@test "a coroutine's first frame is its root" {
	compile program "$PROGRAMS/switched.c"
	record -- ./program
	assert_stacks stacks in_coroutine '[^;]*;coroutine;in_coroutine'
}
