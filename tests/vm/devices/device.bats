#!/usr/bin/env bats
# One short run on a kind of device: records there, and unwinds here. See `make test-devices`.

load ../guest
load ../../python

# shellcheck disable=SC2034 # read by boot
GUEST_FUNCTIONS=(has_bpf)

# Debian's 32-bit kernel has no BTF.
has_bpf() {
	[ -e /sys/kernel/btf/vmlinux ]
}

setup_file() {
	local name rounds=-DROUNDS=50000000
	for name in chain threads signal vdso syscalls; do
		guest_compile "$name" "$name.c" "$rounds"
	done
	guest_compile switched "$ROOT/tests/live/programs/switched.c" "$rounds"
	guest_compile causes causes.c
	guest_compile hung "$ROOT/tests/live/programs/hung.c" -D_GNU_SOURCE
	guest_compile states "$ROOT/tests/live/programs/states.c" -D_GNU_SOURCE -fno-omit-frame-pointer \
		-fno-optimize-sibling-calls
	guest_compile variables "$ROOT/tests/cli/programs/variables.c" -static
	guest_compile parked parked.c -static
	guest_compile helpers "$ROOT/tests/vm/devices/kernel_code.c" "$rounds" -static
	if [[ $PROGRAM_ARCH == arm ]]; then
		guest_compile arm_chain chain.c "$rounds" -marm
	fi
	require_program go
	CGO_ENABLED=0 GOARCH=${PROGRAM_ARCH/aarch64/arm64} go build -o "$GUEST_BIN/busy" "$ROOT/tests/live/programs/busy.go"
	install -t "$GUEST_BIN" "$TESTDATA/programs/calls.py"
	boot python3-minimal
}

guest_case_programs() {
	# shellcheck disable=SC2016
	unspool-record -F 199 -- sh -ec 'chain; threads; signal; vdso; syscalls; switched; helpers; busy
		awk "/VmHWM/ { print \$2 }" /proc/$PPID/status >memory'
}

guest_case_perf() {
	! has_bpf || unspool-record --backend perf -F 199 -- sh -ec 'threads; signal; vdso; helpers'
}

guest_case_events() {
	! has_bpf || unspool-record -e syscall:getppid -e syscall:openat -e crash --string 2@syscall:openat -- \
		sh -c 'python3 -S /tmp/bin/calls.py >truth; causes store; true'
}

guest_case_probe() {
	unspool-record -e uprobe:chain:inner -- chain 2>refusal || true
	[ ! -e /tmp/bin/arm_chain ] || has_bpf || unspool-record -e uprobe:arm_chain:inner -- arm_chain
}

guest_case_hang() {
	mkfifo ready
	hung 3 >ready &
	read -r _ <ready
	eventually has_threads $! '\) S' 5
	unspool-record -e snapshot --backend perf -p $!
	eventually has_threads $! '\) S' 5
	grep ^State /proc/$!/status >state
	kill $!
	rm ready
}

guest_case_states() {
	mkfifo ready
	states >ready &
	read -r _ <ready
	eventually has_threads $! '\((write_much|go_deep|wait_in_.*)\) S' 6
	unspool-record -e snapshot --backend perf -p $!
	kill $!
	rm ready
}

guest_case_core() {
	ulimit -c unlimited
	env -i "$(command -v variables)" || true
}

guest_case_threads() {
	ulimit -c unlimited
	env -i "$(command -v parked)" || true
}

@test "the static recorder is under 3 MB, and on 32-bit Arm uses under 32 MB" {
	(($(stat -c %s "$GUEST_RECORD") < 3000000))
	enter_case programs
	echo "# $(stat -c %s "$GUEST_RECORD") bytes, $(<memory) KiB at most" >&3
	[[ $GUEST_ARCH != arm ]] || (($(<memory) < 32000))
}

@test "programs unwind whole, with none of the guest's files" {
	enter_case programs
	"$UNSPOOL" unwind unspool.spool -f jsonl -o alone
	assert_program alone threads.c
	assert_program alone signal.c
	query alone 'map(select(.comm | IN("chain", "threads", "signal", "vdso", "syscalls", "helpers")))[]' >plain
	assert_whole plain 99.5
	assert_all alone '.comm == "syscalls" and leaf == "syscall"' 'call_path | endswith(";main;ask_kernel;syscall")'
	assert_all alone '.comm == "vdso" and user_frames[0].module == "[vdso]"' 'call_path | contains(";main;ask_time;")'
	assert_stacks alone in_coroutine '[^;]*;coroutine;in_coroutine'
}

@test "the kernel's own code: signal returns, and the helpers of Arm" {
	unwind_case programs
	assert_stacks stacks in_bare_handler "$MAIN;signal_self;[^;]*;[^;]*;in_bare_handler"
	if [[ $PROGRAM_ARCH == arm ]]; then
		query stacks 'map(select(.comm == "helpers"))[]' >helpers
		assert_stacks helpers __kuser_cmpxchg "$MAIN;use_helpers;__kuser_cmpxchg"
	else
		assert_stacks stacks under_vectors "$MAIN;keep_vectors;under_vectors"
	fi
}

@test "Go" {
	local worker='runtime.goexit;(main.main.[a-z0-9]+;)?main.repeat'
	unwind_case programs
	assert_stacks stacks main.inner "$worker;main.compute;main.inlined;main.inner"
	query stacks 'map(select(.comm == "busy" and leaf))[]' >go
	[[ $GUEST_ARCH == arm ]] || assert_whole go 97
}

# bats test_tags=not-on-arm
@test "a handler on an alternate stack" {
	unwind_case programs
	assert_all stacks '.comm == "switched" and leaf == "handler"' \
		'.stop == "root" and (call_path | test("^_start;.*;main;interrupted;.*;handler$"))'
}

# bats test_tags=not-on-arm
@test "the perf backend beside BPF" {
	unwind_case perf
	assert_program stacks threads.c
	assert_program stacks signal.c
	# perf events copy nothing from a stack whose page is being faulted in, or is about to be.
	# Then only the pc and the link register give frames.
	local bare='.stop == "memory_missing" and (.frames | length) <= 2'
	query stacks 'map(select(.comm != "sh" and .frames[0].module != "[kernel]"))[]' >user
	(($(query user "map(select($bare)) | length") <= 2))
	query user "map(select($bare | not))[]" >plain
	assert_all stacks true '.stop != "module_missing"'
	assert_whole plain 99.5
}

# bats test_tags=not-on-arm
@test "system calls with their arguments, Python's frames, and a crash" {
	unwind_case events --vars --args 1
	query stacks 'map(select(.event == "syscall:getppid" and .comm == "python3"))[]' >calls
	assert_calls calls truth
	assert_all stacks '.comm == "python3" and any(.strings[]?; . == "/tmp/bin/calls.py")' \
		'.stop == "root" and (.args[0] | endswith("ffffff9c"))'
	assert_equal "$(query stacks 'map(select(.event == "crash") | [.signal_code, .fault_address, .stop]) | sort')" \
		'[[null,null,"root"],[null,null,"root"],["SEGV_MAPERR","0x18","root"]]'
	assert_contains "$(query stacks '.[] | frame("store").variables[1].value')" '"on the heap"'
}

@test "a probe is set, or refused where it would break the program" {
	enter_case probe
	case $GUEST_ARCH:$PROGRAM_ARCH in
	arm:arm) assert_contains "$(<refusal)" "cannot probe Thumb code" ;;
	aarch64:arm) assert_contains "$(<refusal)" "cannot probe 32-bit code" && return ;;
	esac
	unwind_case probe
	assert_program stacks chain.c
}

@test "a snapshot has every thread, and no system call fails" {
	unwind_case hang
	assert_equal "$(query stacks 'map(select(.stop == "root").comm) | sort | join(" ")')" \
		"hung locker locker locker poller spinner"
	assert_contains "$(<state)" sleeping
}

@test "a snapshot finds the caller of a function that keeps its return address in a register" {
	unwind_case states
	# A function that was called through a pointer can't be proved to be the caller.
	assert_all stacks '.comm | test("child") | not' '.stop == "root"'
	assert_all stacks '.comm | test("child")' '.stop == "root" or (.frames | length) == 1'
	assert_all stacks '.comm == "wait_in_leaf"' 'call_path | contains("run;wait_in_leaf;wait_in_one_call;")'
	assert_all stacks '.comm == "wait_in_either"' 'call_path | contains("run;wait_in_either;wait_in_two_calls;")'
	assert_all stacks '.comm == "wait_in_either"' \
		"frame(\"wait_in_two_calls\").line != $(grep -n 'expect(syscall(SYS_getpid' "$ROOT/tests/live/programs/states.c" | cut -d: -f1)"
}

@test "the variables in a core are those that gdb finds" {
	enter_case core
	"$UNSPOOL" unwind core --binaries "$GUEST_BIN" --vars -f jsonl -o stacks
	STACKS=stacks run -0 gdb-multiarch -q -batch -x "$ROOT/tests/tools/gdb_variables.py" "$GUEST_BIN/variables" core
	echo "# ${lines[-1]}" >&3
	[[ ${lines[-1]} =~ ^[1-9][0-9]+\ same\ [0-9]+\ stale\ 0\ missing\ 0\ different$ ]]
}

@test "the stacks in a core are those that gdb finds" {
	enter_case threads
	GDB=gdb-multiarch "$ROOT/tests/tools/compare_core.sh" core "$GUEST_BIN/parked"
}
