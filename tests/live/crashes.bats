#!/usr/bin/env bats
# -e crash and -e snapshot, on programs whose structure tells what each thread is doing.
# shellcheck disable=SC2154

load ../live

setup_file() {
	compile "$BIN/causes" causes.c
	compile "$BIN/hung" "$PROGRAMS/hung.c" -D_GNU_SOURCE
}

setup() {
	setup_live
	cp "$BIN"/* .
	ulimit -s 8192
}

# crash STATUS CAUSE [UNWIND_OPTION]...
crash() {
	run "-$1" "$RECORD" -e crash -o out.spool -- ./causes "$2"
	"$UNSPOOL" unwind out.spool -o out.jsonl "${@:3}"
}

# threads_in FUNCTION: how many whole stacks pass through it.
threads_in() {
	# shellcheck disable=SC2016
	query out.jsonl 'map(select(.stop == "root" and any(.frames[]; .function == $name))) | length' --arg name "$1"
}

@test "a crash has its cause, every thread, and what its variables point to" {
	crash 139 store --vars
	assert_equal "$(query out.jsonl 'map(select(.signal) | [.signal, .signal_code, .fault_address])')" \
		'[["SIGSEGV","SEGV_MAPERR","0x18"]]'
	assert_stacks out.jsonl store "$MAIN;serve;store"
	assert_equal "$(threads_in wait_forever)" 2
	assert_contains "$(query out.jsonl '.[] | select(.signal) | frame("store").variables[1].value')" '"on the heap"'

	"$UNSPOOL" trim out.spool -o trimmed.spool
	assert_equal "$(zstd -dc out.spool | grep -acm1 'on the heap')" 1
	assert_equal "$(zstd -dc trimmed.spool | grep -acm1 'on the heap')" 0
}

@test "a crash keeps the environment out" {
	compile causes causes.c
	run -139 "$RECORD" -e crash -o out.spool -- env -i "SECRET=$(long_secret)" ./causes store
	assert_equal "$(zstd -dc out.spool | grep -acm1 -- 1001-1002-1003-1004-1005-1006-1007-1008-1009)" 0
}

@test "a sent signal names its sender" {
	crash 134 abort
	assert_all out.jsonl .signal '.signal_code == "SI_TKILL" and .sender_pid == .pid'
}

@test "a signal that the program handles is no crash" {
	crash 0 recover
	assert_equal "$(query out.jsonl length)" 0
	run -143 "$RECORD" -e crash -o out.spool -- sh -c 'kill $$'
	assert_contains "$output" " 0 samples"
}

@test "an overflowed stack reaches its root, and is folded in text" {
	local cause
	for cause in overflow thread-overflow; do
		crash 139 $cause --no-inline
		assert_all out.jsonl .signal '.stop == "root" and (.frames | length > 100000) and frame("overflow") != null'
		run -0 "$UNSPOOL" unwind out.spool --signal SEGV
		assert_contains "$output" "repeat the 2 frames above"
		((${#lines[@]} < 60))
	done
}

@test "crashes of five causes in three builds make five groups" {
	local flags cause
	mkdir archive
	for flags in -O0 -O2 '-Os -static'; do
		# shellcheck disable=SC2086
		compile "causes${flags// /}" causes.c $flags
		for cause in store reraise library assert abort overflow; do
			run "$RECORD" -e crash -o "archive/$cause${flags// /}.spool" -- "./causes${flags// /}" $cause
		done
	done
	echo notes >archive/README
	"$UNSPOOL" crashes archive -o groups.json
	assert_equal "$(jq -r '.groups[] | "\(.count) \(.builds | length) \(.signature)"' groups.json)" \
		"6 3 SIGSEGV in store < serve < main
3 3 SIGABRT in give_up < serve < main
3 3 SIGABRT in insist < serve < main
3 3 SIGSEGV in measure < serve < main
3 3 SIGSEGV in the recursion of ping, pong"
	"$UNSPOOL" batch archive -o batch
	assert_equal "$(jq -r 'select(.input == "abort-O2.spool") | "\(.signal): \(.signature)"' batch/manifest*.jsonl)" \
		"SIGABRT: SIGABRT in give_up < serve < main"
}

@test "a snapshot has every thread, and makes no system call fail" {
	local backend
	start_hung 200
	for backend in bpf perf; do
		run -0 "$RECORD" -e snapshot --backend $backend -p "$target" -o out.spool
		"$UNSPOOL" unwind out.spool -o out.jsonl
		assert_equal "$(query out.jsonl length) $(threads_in take_lock) $(threads_in poll_nothing)" "203 200 1"
		assert_equal "$(threads_in spin) $(threads_in main)" "1 1"
		assert_equal "$(query out.jsonl 'map("\(.comm) \(.state)") | unique | join(",")')" \
			"hung S,locker S,poller S,spinner R"
		[[ $backend == perf ]] || assert_all out.jsonl '.state == "S"' '.frames[0].method == "kernel"'
	done
	# The poller ends the program if its call fails.
	eventually has_threads "$target" '\) S' 202
}

@test "a command's snapshot is taken when the time is up" {
	run -0 "$RECORD" -e snapshot -d 1 -o out.spool -- ./hung 3
	"$UNSPOOL" unwind out.spool -o out.jsonl
	assert_equal "$(threads_in take_lock)" 3
}

@test "offcpu counts the waits that began before the recording" {
	start_hung 3
	run -0 "$RECORD" -e offcpu -d 0.5 -p "$target" -o out.spool
	"$UNSPOOL" unwind out.spool -o out.jsonl
	assert_equal "$(threads_in take_lock)" 3
	assert_all out.jsonl '.comm == "locker"' '.weight >= 5e8'
}

@test "a snapshot and a crash have each thread's Python frames" {
	printf '%s\n' 'import _thread, os, sys, time' 'def nap(): napping.append(0); time.sleep(100)' \
		'napping = []; _thread.start_new_thread(nap, ())' \
		'while not napping or sys.argv[1] == "stay": time.sleep(0.01)' 'os.abort()' >parked.py
	run -0 "$RECORD" -e snapshot -d 1.5 -o snapshot.spool -- /usr/bin/python3 parked.py stay
	run -134 "$RECORD" -e crash -o crash.spool -- /usr/bin/python3 parked.py abort
	"$UNSPOOL" unwind snapshot.spool crash.spool -o out.jsonl
	assert_equal "$(query out.jsonl 'map(python_frames | map("\(.function):\(.line)")[]) | sort | join(" ")')" \
		'<module>:4 <module>:5 nap:2 nap:2'
	assert_equal "$("$UNSPOOL" crashes crash.spool --json | jq -r '.groups[0].frames[0]')" '<module>'
}
