#!/usr/bin/env bats
# The backend without BPF, as root and as a user without privileges.
# shellcheck disable=SC2016,SC2154

load ../live

setup_file() {
	cd "$BIN" || return
	for name in chain deep threads forks syscalls; do
		compile $name $name.c
	done
	compile restricted "$PROGRAMS/restricted.c"
}

require_paranoia_2() {
	(($(</proc/sys/kernel/perf_event_paranoid) == 2)) || skip "kernel.perf_event_paranoid is not 2"
}

@test "calls, threads and forks unwind whole" {
	record --backend perf -- "$BIN/threads"
	assert_program stacks threads.c
	record --backend perf -- "$BIN/forks" "$BIN/chain"
	assert_program stacks forks.c
	assert_program stacks chain.c
}

@test "kernel frames are named, above a whole user stack" {
	record --backend perf -- "$BIN/syscalls"
	assert_all stacks 'any(.frames[]?; .function == "do_syscall_64") and leaf == "syscall"' \
		'.stop == "root" and (call_path | endswith(";main;ask_kernel;syscall"))'
}

@test "a stack that is longer than the copy says so" {
	record --backend perf -- "$BIN/deep"
	assert_all stacks '.stop != "root" and (user_frames | length) > 10' '.stop == "stack_cut"'
	record --backend perf --stack-size 300 -- "$BIN/deep"
	assert_all stacks '.stop == "stack_cut"' '(user_frames | length) < 40'
}

@test "arguments and the environment stay out of the file, for short-lived processes too" {
	local loop='for i in $(seq 100); do /bin/true "$MARK"; done'
	MARK=$(long_secret)
	export MARK
	record --backend perf -F 5000 -- sh -c "$loop"
	(($(query stacks 'map(select(.stop == "root")) | length') > 20))
	zstd -dc out.spool >content
	grep -q libc content
	run -1 grep -c "$MARK" content
}

@test "samples lost at the very end are counted" {
	# The recorder is stopped for as long as the command works, and so no record follows the loss.
	"$RECORD" --backend perf --buffer-size 1M -o out.spool -- \
		sh -c 'kill -STOP $PPID; "$0"
			(until grep -q zombie /proc/$$/status; do sleep 0.01; done; kill -CONT $PPID) & exit' "$BIN/chain" 2>log
	(($("$UNSPOOL" info --json out.spool | jq .lost) > 0))
}

@test "without privileges it is chosen with a notice, and fits in little locked memory" {
	require_paranoia_2
	ulimit -l 64
	run -0 "${UNPRIVILEGED[@]}" "$RECORD" -o out.spool -- "$BIN/chain"
	assert_contains "$output" "using --backend perf"
	assert_contains "$output" "time in the kernel is not sampled"
	replay out.spool
	assert_program stacks chain.c
}

@test "it stands in where there is no BPF" {
	run -0 "$BIN/restricted" bpf "$RECORD" -o out.spool -- "$BIN/chain"
	assert_contains "$output" "using --backend perf"
	replay out.spool
	assert_program stacks chain.c
}

@test "with neither backend it says what each needs, and the command does not run" {
	run -125 "$BIN/restricted" bpf "$BIN/restricted" perf "$RECORD" -- touch ran
	assert_contains "$output" CAP_BPF
	assert_contains "$output" kernel.perf_event_paranoid
	[[ ! -e ran && ! -e unspool.spool ]]
}

@test "an unknown backend is refused" {
	run -125 "$RECORD" --backend ptrace -- true
	assert_contains "$output" "--backend takes bpf or perf"
}

@test "probes follow children, and several events are told apart" {
	local probe="uprobe:$BIN/chain:main"
	record --backend perf -e "$probe" -e tracepoint:sched:sched_process_exit -e cpu -- \
		sh -c '"$0"; "$0"; true' "$BIN/chain"
	assert_equal "$(query stacks 'map(select(.event == $e and leaf == "main" and .stop == "root"))
		| length' --arg e "$probe")" 2
	assert_equal "$(query stacks 'map(select(.event | startswith("tracepoint"))) | length')" 3
	assert_all stacks 'leaf == "inner"' '.event == "cpu"'
}

@test "what only BPF or root can do is refused by name" {
	for event in offcpu signal syscall:read; do
		run -125 "$RECORD" --backend perf -e $event -- true
		assert_contains "$output" "$event needs BPF"
	done
	require_paranoia_2
	run -125 "${UNPRIVILEGED[@]}" "$RECORD" --backend perf -e context-switches -- true
	assert_contains "$output" "context-switches: not permitted"
}
