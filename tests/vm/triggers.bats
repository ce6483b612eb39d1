#!/usr/bin/env bats
# Each kind of trigger on Debian's kernel, and what may be tried only in a guest: kprobes, probes
# in the C library, and probes for a cgroup or the whole system.
# shellcheck disable=SC2016

load guest
load ../exits

setup_file() {
	guest_compile_probed
	guest_compile exits "$ROOT/tests/live/programs/exits.c"
	GOARCH=${GUEST_ARCH/x86_64/amd64}
	GOCACHE=$BATS_RUN_TMPDIR/go-cache GOARCH=${GOARCH/aarch64/arm64} \
		go build -o "$GUEST_BIN/app" "$ROOT/tests/live/programs/exits.go"
	boot
}

# Loading the BPF programs is slow under emulation, so these share a recording.
guest_case_kinds() {
	unspool-record -e kprobe:fsnotify -e uprobe:probed:twelve -e uprobe:probed:chosen \
		-e usdt:probed:shop:sale -e uprobe:libc:inotify_init -e syscall:openat -e offcpu -e signal \
		-e uprobe:probed:hit -e tracepoint:signal:signal_generate --string 2 \
		-- sh -c 'probed renames >cookie
		probed arguments; probed indirect; probed sales 5; probed opens; probed naps 300
		probed steered </dev/null; probed returns; probed crash; probed terminate; true'
}

guest_case_returns() {
	unspool-record --returns -e kprobe:do_nanosleep -e kprobe:do_sys_openat2 -e uprobe:probed:hit \
		-- sh -c 'probed naps 300; cat /nowhere; true'
}

guest_case_exits() {
	unspool-record --returns -e 'uprobe:exits:by_*' -e uprobe:exits:vector_or -e uprobe:app:main.work \
		-e uprobe:app:main.guard -- sh -c 'exits >truth; exits vector 1 >vector; app >results'
}

guest_case_scopes() {
	# Until some controller is enabled at the root, its children lack the one for perf events.
	echo +pids >/sys/fs/cgroup/cgroup.subtree_control
	mkdir /sys/fs/cgroup/inside
	while sleep 0.1; do
		probed hits 1
		sh -c 'echo 0 >/sys/fs/cgroup/inside/cgroup.procs; probed hits 2'
	done &
	unspool-record -e uprobe:probed:hit --cgroup /sys/fs/cgroup/inside -d 2
	unspool-record -e uprobe:probed:hit -a -d 2 -o all.spool
	kill $!
}

@test "a kprobe on fsnotify has inotify's cookie as its 7th argument, and the whole stack" {
	unwind_case kinds --args 7
	assert_all stacks ".event == \"kprobe:fsnotify\" and .args[6] == \"$(<cookie)\"" \
		'.frames[0].function == "fsnotify" and .stop == "root"
		and (call_path | test(";main;renames;[^;]*rename$"))'
}

@test "kernel and user functions are timed" {
	unwind_case returns
	assert_all stacks '.event == "kprobe:do_nanosleep"' '.returned == "0x0" and .duration_ns > 1000000 and .stop == "root"'
	assert_equal "$(query stacks 'map(select(.event == "kprobe:do_sys_openat2"))[-1].returned')" 0xfffffffffffffffe
	assert_all stacks '.event == "uprobe:probed:hit"' '.duration_ns > 0 and .stop == "root"'
}

@test "calls are timed by their exits, in C and in Go" {
	unwind_case exits
	assert_guarded
	unwind_case exits --event '*:by_*'
	assert_every_exit truth
	unwind_case exits --event '*:vector_or'
	assert_equal "$(query stacks '.[].returned') $(cut -d ' ' -f 2 vector)" '0x7 0x7'
}

@test "a uprobe gives all 12 arguments" {
	unwind_case kinds --args 12
	assert_all stacks '.event == "uprobe:probed:twelve"' '.stop == "root" and (.args | join(" ")) ==
		"0x1 0x2 0x3 0x4 0x5 0x6 0x7 0x8 0x9 0xa 0xb 0xfffffffffffffff4"'
}

@test "uprobes on an IFUNC and in the C library" {
	unwind_case kinds
	assert_all stacks '.event == "uprobe:probed:chosen"' 'call_path | endswith(";indirect;fancy")'
	assert_all stacks '.event == "uprobe:libc:inotify_init"' '.stop == "root" and frame("renames")'
}

@test "USDT arguments" {
	unwind_case kinds --args 3
	assert_equal "$(query stacks 'map(select(leaf == "sales") | [.args[0, 2], .strings."2"])')" \
		'[["0x5","0xfffffffffffffff9","pear"],["0x2a",null,"ear"]]'
}

@test "a system call, a tracepoint, a signal and a wait" {
	unwind_case kinds --args 2
	assert_all stacks '.event == "syscall:openat" and .strings."2" == "/no/such/file"' \
		'.stop == "root" and (.args[0] | endswith("fffffffb"))'
	assert_all stacks '(.event | startswith("tracepoint")) and frame("terminate")' '.stop == "root"'
	assert_all stacks '.event == "signal"' '.stop == "root" and leaf == "crash"'
	assert_all stacks '.event == "offcpu" and frame("nap")' '.stop == "root"'
	assert_equal "$(query stacks 'map(select(frame("nap")).weight) | add >= 250e6')" true
}

@test "the return address that another tracer's return probe took is put back" {
	unwind_case kinds
	assert_stacks stacks hit "($MAIN(;returns|;steered|;family|;naps)*|$THREAD);hits;hit"
	assert_all stacks 'frame("returns") and leaf == "hit"' '.stop == "root"'
}

@test "a probe fires only inside the cgroup, or with -a everywhere" {
	local excess='map(if .args[0] == "0x0" then 1 else -1 end) | add'
	unwind_case scopes --args 1
	assert_stacks stacks hit "$MAIN;hits;hit"
	assert_equal "$(query stacks "$excess | fabs <= 1")" true
	"$UNSPOOL" unwind all.spool -f jsonl --args 1 -o all
	assert_equal "$(query all "$excess > 1")" true
}
