#!/usr/bin/env bats
# Triggers other than the timer, arguments and the rate limit.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load ../live

REPLAY_OPTIONS=(--args 12)

setup_file() {
	local source=$PROGRAMS/probed.c
	cd "$BIN" || return
	compile probed "$source" -fno-optimize-sibling-calls
	compile fixed "$source" -fno-optimize-sibling-calls -fno-pie -no-pie -O0
}

setup() {
	setup_live
	PATH=$BIN:$PATH
}

# refuses MESSAGE ARGUMENT...
refuses() {
	run -125 "$RECORD" "${@:2}" touch ran
	assert_contains "$output" "$1"
	[[ ! -e ran ]]
}

# reported WORD: the number before it in the closing line.
reported() {
	[[ ${lines[-1]} =~ ([0-9]+)\ $1 ]] && echo "${BASH_REMATCH[1]}"
}

@test "a uprobe follows threads and children, and a hit just before exit or exec is whole" {
	for program in probed fixed; do
		record_exiting 0 -e "uprobe:$program:hit" --string 2 $program family
		assert_stacks stacks hit "($MAIN(;family)?|$THREAD);hits;hit"
		assert_all stacks true ".event == \"uprobe:$program:hit\" and .strings.\"2\" == \"hit 0\""
		assert_equal "$(query stacks length)" 4
	done
}

@test "probes don't fire for other processes" {
	probed hits 2000000000 3>&- &
	target=$!
	record_exiting 0 -e uprobe:probed:hit -e syscall:clock_nanosleep sleep 0.2
	assert_equal "$(query stacks 'map([.event, .comm])')" '[["syscall:clock_nanosleep","sleep"]]'
}

@test "with -p, a probe follows later threads and children, and the file is found in the maps" {
	cp "$BIN/probed" unlisted
	mkfifo orders answers
	./unlisted steered <orders >answers 3>&- &
	target=$!
	exec 4>orders 5<answers
	read -r _ <&5
	rm unlisted
	"$RECORD" -o out.spool -e uprobe:unlisted:hit -p $target 2>&1 | { read -r _ && echo >&4 && cat; }
	run -0 "$UNSPOOL" info --json out.spool
	assert_equal "$(jq .samples <<<"$output")" 4
}

@test "a uprobe gives 12 arguments, by symbol, file offset or address" {
	local address
	address=$(nm "$BIN/fixed" | sed -n 's/ t twelve$//p')
	for place in twelve "0x$address" "$((0x$address - 0x400000))"; do
		record_exiting 0 -e "uprobe:$BIN/fixed:$place" fixed arguments
		assert_equal "$(query stacks '.[].args | join(" ")')" \
			'0x1 0x2 0x3 0x4 0x5 0x6 0x7 0x8 0x9 0xa 0xb 0xfffffffffffffff4'
	done
}

@test "a uprobe on an IFUNC fires in the implementation" {
	for program in probed fixed; do
		record_exiting 0 -e uprobe:$program:chosen $program indirect
		assert_equal "$(query stacks 'map(leaf)')" '["fancy"]'
	done
}

@test "a stripped library is found by its bare name, and a symbol by its version" {
	echo 'ONE { local: old; new; }; TWO {} ONE;' >versions
	cat >pick.c <<<'
		__attribute__((symver("pick@ONE"))) int old(void) { return 1; }
		__attribute__((symver("pick@@TWO"))) int new(void) { return 0; }'
	compile libpick.so.1 pick.c -shared -fPIC -s -Wl,--version-script=versions
	echo 'int pick(void); int main(void) { return !!pick(); }' >user.c
	compile user user.c libpick.so.1
	LD_LIBRARY_PATH=$PWD record_exiting 0 -e uprobe:libpick:pick -e uprobe:pick:pick@ONE \
		-e uprobe:libpick.so:pick@@TWO ./user
	assert_equal "$(query stacks 'map(.event) | sort')" \
		'["uprobe:libpick.so:pick@@TWO","uprobe:libpick:pick"]'
}

@test "USDT: every site, the semaphore and the probe's own arguments" {
	for program in probed fixed; do
		record_exiting 0 -e usdt:$program:shop:sale --string 2 $program sales 5
		assert_stacks stacks sales "$MAIN;sales"
		assert_equal "$(query stacks 'map([.args[0, 2], .strings."2"])')" \
			'[["0x5","0xfffffffffffffff9","pear"],["0x2a",null,"ear"]]'
	done
}

@test "100,000 hits are all samples or counted losses, while a timer runs too" {
	run -0 "$RECORD" -e uprobe:probed:hit --buffer-size 64K probed hits 100000
	(($(reported lost) > 0))
	assert_equal $(($(reported sample) + $(reported lost))) 100000
	record_exiting 0 -e uprobe:probed:hit -e cpu -F 10000 --buffer-size 64M probed hits 2000
	assert_equal "$(query stacks 'map(select(.event != "cpu").args[0]) | unique | length')" 2000
	assert_all stacks '.event == "cpu"' '.args == null'
}

@test "the rate limit is for each trigger, and counts what it skips" {
	record_exiting 0 -e uprobe:probed:hit -e syscall:exit_group --rate-limit 10 probed hits 5000
	assert_equal $(($(reported sample) + $(reported skipped))) 5001
	assert_equal "$(query stacks 'length < 100 and .[9].args[0] == "0x9"')" true
	assert_equal "$(query stacks '.[-1].event')" syscall:exit_group
}

@test "a return address that a return probe has taken is put back" {
	record_exiting 0 -e uprobe:probed:hit probed returns
	assert_stacks stacks hit "$MAIN;returns;hits;hit"
}

@test "time spent on a uprobe has the probed function's stack" {
	local name
	compile hot_probes "$PROGRAMS/hot_probes.c" -I"$ROOT"
	for name in stepped emulated; do
		"$RECORD" -F 4999 -e cpu -e "uprobe:./hot_probes:$name" --rate-limit 1 -o - ./hot_probes |
			"$UNSPOOL" unwind - --event cpu -f jsonl -o stacks
		# The kernel changes the pc and SP one after the other, and a sample can fall between.
		assert_equal "$(query stacks 'map(select(.stop != "no_user_stack"))
			| (map(select(.stop == "root")) | length) >= 0.97 * length')" true
		assert_all stacks ".stop == \"root\" and leaf == \"$name\"" \
			'call_path | test(";main;emulated(;stepped)?$")'
	done
}

@test "a system call has six arguments, and is seen from the command's first instruction" {
	record_exiting 0 -e syscall:openat -e syscall:execve --string 2 probed opens
	assert_all stacks true '.event == "syscall:openat" and .stop == "root" and (.args | length) == 6'
	assert_all stacks 'frame("opens")' '.strings == {"2": "/no/such/file"}
		and .frames[0].method == "kernel" and all(.frames[]; .function // "" | test("bpf") | not)'
	assert_all stacks '.strings."2" == "/etc/ld.so.cache"' 'call_path | test("main;opens") | not'
}

@test "a tracepoint has the user stack under the kernel's" {
	record_exiting 143 -e tracepoint:signal:signal_generate probed terminate
	assert_all stacks 'frame("terminate")' '.stop == "root" and .frames[0].method == "kernel"'
}

@test "software events are each counted" {
	record_exiting 0 -e page-faults -e cs probed naps 10
	assert_all stacks '.event == "page-faults"' '.weight == 1'
	assert_all stacks '.event == "cs" and frame("nap")' '.stop == "root"'
}

@test "a hardware event is sampled, or the lack of a PMU is named" {
	run "$RECORD" -e cycles probed hits 1000000
	[[ $status == 125 && $output == *"no hardware counter"* ]] || (($(reported sample) > 0))
}

@test "offcpu weighs each wait, in time order with other samples" {
	record_exiting 0 -e offcpu -e uprobe:probed:hit probed naps 300
	assert_all stacks 'frame("nap") or frame("forever")' '.stop == "root"'
	assert_equal "$(query stacks 'map(select(frame("nap")).weight) | add >= 299e6')" true
	assert_equal "$(query stacks 'map(.time_ns) | . == sort')" true
}

@test "offcpu keeps a wait that outlasts the recording, and leaves out preemption" {
	record_exiting 0 -e offcpu -d 0.5 probed forever
	assert_all stacks 'frame("forever")' '.stop == "root" and .weight > 1e6'
	record_exiting 0 -e offcpu taskset -c 0 sh -c 'probed hits 2000000 & probed hits 2000000; wait'
	assert_equal "$(query stacks 'map(select(leaf == "hit" or leaf == "hits")) | length')" 0
}

@test "signal catches the crashing thread alone" {
	record_exiting 139 -e signal probed crash_in_thread
	assert_stacks stacks crash "$THREAD;crash"
	assert_equal "$(query stacks 'map(.signal)')" '["SIGSEGV"]'
}

@test "signal catches a stack overflow" {
	ulimit -s 512
	record_exiting 139 -e signal probed overflow
	assert_stacks stacks overflow "$MAIN(;overflow)+"
	record_exiting 139 -e signal probed overflow_in_thread
	assert_stacks stacks overflow "$THREAD(;overflow)+"
	record_exiting 139 -e signal --stack-size 128K probed overflow_in_thread
	assert_stacks stacks overflow '(overflow;){100,}overflow' stack_cut
}

@test "a signal that kills without a core is caught only by name" {
	record_exiting 143 -e signal probed terminate
	assert_equal "$(query stacks length)" 0
	record_exiting 143 -e signal:term -e signal:KILL probed terminate
	assert_all stacks true '.event == "signal:term" and .signal == "SIGTERM" and frame("terminate")'
}

@test "a wrong event is refused with its cause" {
	head -c 5000 "$BIN/probed" >truncated
	refuses "unknown event 'cpus'" -e cpus
	refuses 'takes uprobe:PATH:SYMBOL' -e uprobe:probed
	refuses 'no program or library named absent' -e uprobe:absent:main
	refuses 'defines no function stock' -e uprobe:probed:stock
	refuses 'not within the function' -e uprobe:probed:hit+4096
	refuses 'not in the code' -e uprobe:probed:0x7fffffff
	refuses 'defines no function a::b' -e uprobe:probed:a::b
	refuses truncated -e uprobe:./truncated:hit
	refuses 'no such probe' -e usdt:probed:shop:refund
	refuses 'no such system call' -e syscall:opne
	refuses 'no such signal' -e signal:65
	refuses 'no such tracepoint' -e tracepoint:sched:absent
	refuses kprobe:absent: -e kprobe:absent
	refuses 'no event has that argument' -e syscall:read --string 7
	refuses 'from 1 to 12' --string 0
}

@test "USDT: a semaphore in a page that is mapped twice" {
	local source=$PROGRAMS/guarded.c
	echo 'int run(int, char **); int main(int n, char **v) { return run(n, v); }' >user.c
	for linker in lld mold; do
		compile guarded "$source" -fuse-ld=$linker
		compile libguarded.so "$source" -fuse-ld=$linker -shared -fPIC -Dmain=run
		compile user user.c "$PWD/libguarded.so"
		for backend in bpf perf; do
			record_exiting 0 --backend $backend -e usdt:./guarded:app:hit ./guarded
			assert_contains "$output" 'semaphore rises about 50 ms late'
			assert_equal "$(query stacks 'map(leaf) | [length, unique]')" '[10,["main"]]'
			record_exiting 0 --backend $backend -e usdt:./libguarded.so:app:hit ./user
			assert_equal "$(query stacks 'map(leaf) | [length, unique]')" '[10,["run"]]'
		done
	done
	for backend in bpf perf; do
		record_exiting 3 --backend $backend -e usdt:./guarded:app:hit -e usdt:./libguarded.so:app:hit \
			sh -c './guarded wait; ./user wait; exit 3'
		assert_equal "$(query stacks length)" 20
	done
}

@test "Go: a call counts once, with the arguments of its own convention" {
	local events=()
	local address
	# calls FUNCTION FILTER: how many there were, and the values that FILTER takes for them.
	calls() {
		query stacks "map(select(leaf == \"$1\") | $2) | [length, unique[]]"
	}
	for name in main.{small,medium,large,leaf} in_c runtime.cgocall runtime.asmcgocall.abi0; do
		events+=(-e "uprobe:./app:$name")
	done
	GOCACHE=$BATS_RUN_TMPDIR/go-cache go build -o app "$PROGRAMS/arguments.go"
	record_exiting 0 "${events[@]}" ./app
	assert_equal "$(calls main.small '.args[1]')" '[1000,"0x7"]'
	assert_equal "$(calls main.medium '.args[:2]')" '[5,["0x3","0x4"]]'
	assert_equal "$(calls main.leaf '.args[:2]')" '[5,["0x3","0x4"]]'
	assert_equal "$(calls in_c '.args[:2]')" '[5,["0x5","0x6"]]'
	assert_equal "$(calls main.large '.args | join(" ")')" \
		'[5,"0x1 0x2 0x3 0x4 0x5 0x6 0x7 0x8 0x9 0xa 0xb 0xc"]'
	assert_all stacks '.event | test("main")' '.stop == "root"'
	# The first passes its two arguments on to the second, which takes them on the stack.
	address=$(printf '"%#x"' "0x$(nm app | sed -n 's/ [Tt] _cgo_.*_Cfunc_in_c$//p')")
	for name in cgocall asmcgocall.abi0; do
		assert_equal "$(query stacks "map(select((.event | endswith(\".$name\")) and
			.args[0] == $address)) | length")" 5
	done

	record_exiting 0 --backend perf -e uprobe:./app:main.small -e uprobe:./app:main.large \
		--stack-size 512 ./app
	assert_equal "$(query stacks 'group_by(.event) | map(length)')" '[5,1000]'

	strip -o stripped app
	address=0x$(nm app | sed -n 's/ [Tt] main.large$//p')
	record_exiting 0 -e "uprobe:./stripped:$address" ./stripped
	assert_equal "$(query stacks length)" 5
	address=0x$(nm app | sed -n 's/ [Tt] main.leaf$//p')
	record_exiting 0 -e "uprobe:./stripped:$address" ./stripped
	assert_contains "$output" 'no arguments are stored'
	assert_equal "$(query stacks 'map(.args) | [length, unique[]]')" '[5,null]'
}
