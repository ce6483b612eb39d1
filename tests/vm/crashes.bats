#!/usr/bin/env bats
# Crashes, hangs and variables on the guest's kernel and architecture.
# bats file_tags=one-guest,x86_64,aarch64

load guest

setup_file() {
	local level compiler=${MACHINE%%-*}-linux-gnu
	mkdir -p "$GUEST_BIN"
	TEST_CC=$compiler-gcc compile "$GUEST_BIN/causes" causes.c -static
	TEST_CC=$compiler-gcc compile "$GUEST_BIN/hung" "$ROOT/tests/live/programs/hung.c" -D_GNU_SOURCE -static
	for level in 0 2; do
		TEST_CC=$compiler-gcc compile "$GUEST_BIN/gcc$level" "$ROOT/tests/cli/programs/variables.c" -O$level -static
		TEST_CC=$compiler-g++ compile "$GUEST_BIN/g++$level" "$ROOT/tests/cli/programs/variables.cc" -O$level -static
		TEST_CC=clang compile "$GUEST_BIN/clang$level" "$ROOT/tests/cli/programs/variables.c" -O$level -static \
			--target="$compiler"
	done
	boot
}

guest_case_crash() {
	unspool-record -e crash -- causes store || true
}

guest_case_system() {
	unspool-record -e crash -e snapshot -a -- causes abort || true
}

guest_case_hang() {
	mkfifo ready
	hung 3 >ready &
	read -r _ <ready
	eventually has_threads $! '\) S' 5
	unspool-record -e snapshot -p $!
	unspool-record -e snapshot --backend perf -p $! -o perf.spool
	eventually has_threads $! '\) S' 5
	grep ^State /proc/$!/status >state
	kill $!
	rm ready
}

guest_case_cores() {
	ulimit -c unlimited
	for program in gcc0 gcc2 g++0 g++2 clang0 clang2; do
		env -i "$(command -v $program)" || mv core $program.core
	done
}

@test "a crash has its cause, its threads and its variables" {
	unwind_case crash --vars --binaries "$GUEST_BIN"
	assert_equal "$(query stacks 'map([.signal_code, .fault_address, .stop]) | sort')" \
		'[[null,null,"root"],[null,null,"root"],["SEGV_MAPERR","0x18","root"]]'
	assert_contains "$(query stacks '.[] | frame("store").variables[1].value')" '"on the heap"'
}

@test "both events cover the whole system" {
	unwind_case system
	assert_all stacks '.event == "snapshot" and .pid == 1' '.frames[0].method == "kernel"'
	assert_all stacks .signal '.stop == "root" and (call_path | contains("serve;give_up"))'
}

@test "a snapshot has every thread, by either means, and no system call fails" {
	local file
	enter_case hang
	for file in unspool.spool perf.spool; do
		"$UNSPOOL" unwind $file -f jsonl -o stacks
		assert_equal "$(query stacks 'map(select(.stop == "root").comm) | sort | join(" ")')" \
			"hung locker locker locker poller spinner"
	done
	assert_contains "$(<state)" sleeping
}

@test "the variables in a core are those that gdb finds" {
	local core
	enter_case cores
	for core in {gcc,g++,clang}{0,2}.core; do
		"$UNSPOOL" unwind "$core" --binaries "$GUEST_BIN" --vars -f jsonl -o stacks
		STACKS=stacks run -0 gdb-multiarch -q -batch -x "$ROOT/tests/tools/gdb_variables.py" \
			"$GUEST_BIN/${core%.core}" "$core"
		echo "# $core: ${lines[-1]}" >&3
		[[ ${lines[-1]} =~ ^[1-9][0-9]+\ same\ [0-9]+\ stale\ 0\ missing\ 0\ different$ ]]
	done
}
