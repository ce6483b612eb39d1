#!/usr/bin/env bats
# The stored dumps give the stacks that the structure of their programs implies.
# shellcheck disable=SC2034

load ../helpers

REPLAY_OPTIONS=(--binaries "$TESTDATA")

check() {
	replay "$TESTDATA/$1/dump.spool"
	MAIN="$MAIN;$1_main" assert_program stacks "$1.c"
}

@test "a chain with an inlined call, with its lines" {
	check chain
	local line
	line=$(grep -n '^.inner();' "$TESTDATA/programs/chain.c" | cut -d: -f1)
	assert_all stacks 'leaf == "inner"' "frame(\"middle\")
		| .inlined and .line == $line and (.file | endswith(\"chain.c\"))"
	assert_all stacks 'leaf == "inner"' 'frame("middle").pc == frame("outer").pc'
}

@test "threads" {
	check threads
	assert_all stacks 'leaf == "second" or leaf == "third"' '.comm == leaf and .tid != .pid'
}

@test "a signal handler" {
	check signal
	assert_all stacks 'leaf == "handling"' 'frame("interrupted").method == "signal"'
}

@test "the vDSO comes from the recording" {
	replay "$TESTDATA/vdso/dump.spool"
	assert_all stacks 'user_frames[0].module == "[vdso]"' \
		'.stop == "root" and (call_path | contains(";vdso_main;ask_time;"))'
}

@test "kernel frames come first, with their names" {
	replay "$TESTDATA/syscalls/dump.spool"
	assert_all stacks 'any(.frames[]?; .function == "do_syscall_64") and leaf == "syscall"' \
		'.frames[0].method == "kernel" and .stop == "root"
		and (call_path | endswith(";ask_kernel;syscall"))'
}

@test "a 170 KiB stack" {
	check deep
}

@test "a stack with a hole" {
	check hole
}

@test "a realigned frame" {
	check realigned
}

@test "a call as the last instruction" {
	check noreturn
}

@test "fork and exec" {
	check forks
	MAIN="$MAIN;chain_main" assert_program stacks chain.c
}

@test "a recording of several chunks" {
	check paced
}

@test "a file of format version 1" {
	replay "$TESTDATA/format-v1/dump.spool"
	assert_program stacks bare.c
}

@test "a compressed perf.data in pipe mode" {
	"$UNSPOOL" unwind - --binaries "$TESTDATA" -f jsonl -o stacks <"$TESTDATA/perf/pipe.data"
	MAIN="$MAIN;threads_main" assert_program stacks threads.c
}
