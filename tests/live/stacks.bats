#!/usr/bin/env bats
# Records the programs of testdata/programs, and checks their stacks against their structure.

load ../live

# check SOURCE [COMPILER_FLAG]...
check() {
	compile program "$@"
	record -- ./program
	assert_program stacks "$1"
}

@test "a chain with an inlined call" {
	check chain.c
	assert_all stacks 'leaf == "inner"' 'user_frames[:3] | map([.method, .inlined])
		== [["regs", null], ["cfi", true], ["cfi", null]]'
}

@test "the chain at -O0, and with frame pointers" {
	check chain.c -O0
	check chain.c -fno-omit-frame-pointer
}

@test "the chain at a fixed address" {
	check chain.c -no-pie
	assert_all stacks 'leaf == "inner"' 'user_frames[0] | .pc == .address'
}

@test "the chain without .eh_frame_hdr, static and dynamic" {
	check chain.c -static -Wl,--no-eh-frame-hdr
	check chain.c -Wl,--no-eh-frame-hdr
}

@test "the chain from clang and lld" {
	require_program clang
	require_program ld.lld
	TEST_CC=clang check chain.c -fuse-ld=lld
}

@test "a stripped program unwinds whole, without names" {
	compile program chain.c -s
	record -- ./program
	assert_all stacks 'user_frames[:3] | map(.module // "" | endswith("/program")) == [true, true, true]
		and length == 3' '.stop == "root" and leaf == null'
}

@test "threads, with their names" {
	check threads.c
	assert_all stacks 'leaf == "second" or leaf == "third"' '.comm == leaf and .tid != .pid'
}

@test "a signal handler" {
	check signal.c
	assert_all stacks 'leaf == "handling"' 'frame("interrupted").method == "signal"'
}

@test "calls into the vDSO" {
	compile program vdso.c
	record -- ./program
	assert_all stacks 'user_frames[0].module == "[vdso]"' \
		'.stop == "root" and (call_path | contains(";main;ask_time;"))'
}

@test "a sample in the kernel has both of its stacks" {
	compile program syscalls.c
	record -- ./program
	assert_all stacks 'any(.frames[]?; .function == "do_syscall_64") and leaf == "syscall"' \
		'.frames[0].method == "kernel" and .stop == "root"
		and (call_path | endswith(";main;ask_kernel;syscall"))'
}

@test "a 170 KiB stack on a second thread" {
	check deep.c
}

@test "a stack longer than --stack-size says that it was cut" {
	compile program deep.c
	record --stack-size 16384 -- ./program
	assert_stacks stacks bottom '(descend;){40,60}bottom' stack_cut
}

@test "a stack under an untouched array" {
	check hole.c
}

@test "a realigned frame" {
	check realigned.c
}

@test "a call as the last instruction" {
	check noreturn.c
}

@test "C++ names" {
	check names.cc
}

@test "two libraries that take turns at one address" {
	compile a.so plugin.c -shared -fPIC -DWORK=in_a -DPADDING=200
	compile b.so plugin.c -shared -fPIC -DWORK=in_b -DPADDING=400
	compile program plugins.c
	record -- ./program ./a.so ./b.so ./a.so
	assert_program stacks plugins.c
	assert_equal "$(query stacks 'map(leaf | select(. == "in_a" or . == "in_b"))[]' | uniq | xargs)" \
		"in_a in_b in_a"
}

@test "fork, then exec of another program at the same address" {
	compile forks forks.c -no-pie
	compile chain chain.c -no-pie
	record -- ./forks ./chain
	assert_program stacks forks.c
	assert_program stacks chain.c
	assert_all stacks 'leaf == "inner"' '.comm == "chain"'
}

@test "the demo shows Python and a crash's variables, and stored ones without privileges" {
	mkdir build
	ln -s "$UNSPOOL" "$RECORD" build
	BUILD=build run -0 "$TESTDATA/demo.sh"
	assert_contains "$output" " number_in"
	assert_contains "$output" 'arg note: const char * = '
	grep -q '"deflate"' build/demo/python.html
	BUILD=build run -0 setpriv --bounding-set -all "$TESTDATA/demo.sh"
	assert_contains "$output" "these are stored dumps"
	assert_contains "$output" "arg waits"
}
