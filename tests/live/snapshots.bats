#!/usr/bin/env bats
# A snapshot has every thread, whatever it is doing and whoever takes it, and the program can't tell.

load ../live

# start PROGRAM [ARGUMENT]...: it writes a line when it is ready.
start() {
	mkfifo ready
	env -i "${UNPRIVILEGED[@]}" "$@" >ready 3>&- &
	target=$!
	read -r <ready
}

# start_states [FLAG]...
start_states() {
	compile states "$PROGRAMS/states.c" -D_GNU_SOURCE "$@"
	start ./states
	eventually has_threads "$target" '\((write_much|poll_nothing|go_deep|wait_in_.*)\) S|\(await_child\) D' 8
	eventually has_threads "$target" '\(starve\) R( [^ ]+){37} 5 ' 1
}

# snapshot bpf|perf|user [OPTION]...: into the file `stacks`.
snapshot() {
	local recorder=("$RECORD" --backend "$1")
	[[ $1 != user ]] || recorder=("${UNPRIVILEGED[@]}" "$RECORD")
	rm -f out.spool
	run -0 "${recorder[@]}" -e snapshot -p "$target" -o out.spool "${@:2}"
	(($# > 1)) || assert_contains "$output" " 0 lost"
	"$UNSPOOL" unwind out.spool -f jsonl -o stacks
}

# The ways in which this machine lets a snapshot be taken.
means() {
	echo bpf perf
	(($(</proc/sys/kernel/perf_event_paranoid) > 2)) || echo user
}

# The program's own functions in one thread, outermost first and without repeats.
own_frames() {
	# shellcheck disable=SC2016
	query stacks '.[] | select(.comm == $name) | [.frames | reverse[] | .function |
		select(. != null and . != "expect" and test("^(run|main|litter|descend|go_deep|wait_in_.*|spin|starve|p[io]ng|.*_much|poll_nothing|await_child)$"))] |
		reduce .[] as $name ([]; if .[-1] == $name then . else . + [$name] end) | join(";")' --arg name "$1"
}

assert_states() {
	local name
	assert_equal "$(query stacks '[length, (map(.tid) | unique | length)]')" '[15,15]'
	for name in spin starve read_much write_much ping pong poll_nothing await_child; do
		assert_equal "$(own_frames $name)" "run;$name"
	done
	assert_equal "$(own_frames wait_in_switch)" "run;wait_in_switch;wait_in_case"
	assert_equal "$(query stacks 'map(.frames[] | select(.function == "descend")) | length')" 401
	assert_all stacks '.comm != "wait_in_alloca"' '.stop == "root"'
	# The size of that frame is in a register, which /proc doesn't give.
	assert_contains " root:run;wait_in_alloca;wait_in_room memory_missing:wait_in_room " \
		" $(query stacks '.[] | select(.comm == "wait_in_alloca").stop'):$(own_frames wait_in_alloca) "
}

@test "every thread gives one whole stack, and no call is cut short" {
	local how
	start_states -O0
	for how in $(means); do
		snapshot "$how"
		assert_states
		assert_equal "$(query stacks 'map(select(.comm | test("spin|starve|poll|await")).state) | sort | add')" DRRS
	done
	eventually has_threads "$target" '\(write_much\) S' 1
}

@test "so does every thread of a 32-bit program" {
	require_program i686-linux-gnu-gcc
	TEST_CC=i686-linux-gnu-gcc start_states -static -fno-omit-frame-pointer -fno-optimize-sibling-calls
	snapshot perf
	assert_states
}

@test "a stopped program stays stopped, and gives its stacks" {
	local how
	start_states -fno-omit-frame-pointer -fno-optimize-sibling-calls
	kill -STOP "$target"
	eventually has_threads "$target" '\) T ' 13
	for how in bpf perf; do
		snapshot $how
		assert_equal "$(own_frames spin) $(own_frames starve)" "run;spin run;starve"
		assert_all stacks '.comm | test("child") | not' '.state == "T"'
	done
	eventually has_threads "$target" '\) T ' 13
}

@test "a blocked thread is never woken, so a recorder that is killed leaves nothing to undo" {
	local how before
	compile hung "$PROGRAMS/hung.c" -D_GNU_SOURCE
	start ./hung 20
	eventually has_threads "$target" '\) S ' 22
	switches() {
		grep -L '^Name:.spinner' "/proc/$target"/task/*/status | xargs grep ctxt_switches
	}
	before=$(switches)
	for how in $(means); do
		snapshot "$how"
		assert_equal "$(query stacks 'map(select(.stop == "root")) | length')" 23
	done
	assert_equal "$(switches)" "$before"
}

@test "registers that /proc doesn't give are absent, and variables are still right" {
	start_states -O0
	snapshot perf
	"$UNSPOOL" unwind out.spool -f jsonl -o stacks --binaries . --vars --registers
	assert_equal "$(query stacks '.[] | select(.comm == "poll_nothing").frames[0].registers | keys | join(" ")')" \
		"r10 r8 r9 rdi rdx rip rsi rsp"
	assert_equal "$(query stacks '.[] | select(.comm == "wait_in_switch") | frame("wait_in_case").variables |
		map(select(.name != "unwritten") | "\(.name)=\(.value)") | join(" ")')" "which=3 answer=42"
	assert_all stacks '.comm == "wait_in_switch"' 'frame("wait_in_switch").method == "code"'
	assert_all stacks '.comm == "wait_in_alloca"' 'frame("wait_in_room").variables | all(.value == null)'
}

@test "beside another event, each thread still gives one snapshot" {
	local how
	start_states
	for how in bpf perf; do
		snapshot $how -e cpu -d 0.2
		assert_equal "$(query stacks 'map(select(.event == "snapshot").tid) | [length, (unique | length)]')" '[15,15]'
		assert_equal "$(query stacks 'any(.event == "cpu")')" true
	done
}

@test "trimming keeps the code that stands in for the frame pointer" {
	start_states -O0
	snapshot perf
	rm states
	"$UNSPOOL" trim out.spool -o trimmed.spool
	"$UNSPOOL" unwind trimmed.spool -f jsonl -o stacks
	assert_states
}

@test "a function's cold part neither cuts its stack nor lets stale frames in" {
	local how size expected
	compile cold "$PROGRAMS/cold_parts.c" -I"$ROOT" -fno-omit-frame-pointer -freorder-blocks-and-partition
	while read -r how size expected; do
		rm -f ready
		start ./cold "$how" "$size"
		eventually has_threads "$target" '\) S ' 1
		snapshot perf
		kill "$target"
		assert_equal "$(query stacks '.[0] | [.stop, (.frames[].function // "" |
			select(test("^(main|litter|grows|stays)")) | rtrimstr(".cold"))] | join(" ")')" "$expected"
	done <<-EOF
		grows 200 memory_missing grows
		grows 208 memory_missing grows
		case 200 memory_missing grows_in_case
		case 208 memory_missing grows_in_case
		stays 50 root stays main
		stays 200 root stays main
	EOF
}
