#!/usr/bin/env bats
# Timed calls, and the parts of a thread's wall time.
# shellcheck disable=SC2016,SC2034

load ../live

REPLAY_OPTIONS=(--args 2)

setup_file() {
	cd "$BIN" || return
	compile timed "$PROGRAMS/timed.c"
	compile crowded "$PROGRAMS/crowded.c" -D_GNU_SOURCE
}

setup() {
	setup_live
	cp "$BIN"/* .
}

# top FILTER OPTION...: of the first event's table.
top() {
	"$UNSPOOL" top out.spool --json "${@:2}" | jq -c ".events[0] | $1"
}

@test "a call has the duration that the program measured, and its result" {
	record --returns -e uprobe:timed:work -e uprobe:timed:nest ./timed
	assert_all stacks 'leaf == "work"' '.returned == .args[0] and .stop == "root"'
	query stacks '.[] | select(leaf == "work").duration_ns' | paste truth - >both
	# Being preempted just outside the program's own readings is true time too.
	awk '$3 < $2 { exit 1 } $3 - $2 < 20000 || $3 < 1.05 * $2 { near++ } END { exit near < 80 }' both
	assert_equal "$(query stacks 'map(select(leaf == "nest") | [.returned, .duration_ns / 2000000 >= (.args[0][2:] | tonumber) + 1])')" \
		'[["0x1",true],["0x2",true],["0x4",true]]'
	assert_stacks stacks nest "$MAIN(;nest){1,3}"
}

@test "a call that is left by a jump, an exec or an exit is marked, and lends its time to no other" {
	record --returns -e uprobe:timed:leave -e syscall:execve -e syscall:exit_group sh -c 'exec ./timed'
	assert_equal "$(query stacks 'map([.event, .unreturned // .returned, .stop] | join(" ")) | sort[]')" \
		"$(printf '%s root\n' 'syscall:execve true' 'syscall:exit_group true' 'uprobe:timed:leave '{0x7,true,true})"
	assert_all stacks '.unreturned' 'has("duration_ns") | not'
	assert_all stacks '.returned' '.duration_ns < 20000000'
	record --returns -e syscall:clock_nanosleep -d 0.5 sleep 100
	assert_all stacks true '.unreturned and .stop == "root"'
}

@test "top gives counts and ranks, by function, argument, string, result or process" {
	record --returns -e uprobe:timed:work -e syscall:openat --string 2@syscall:openat ./timed
	local sorted longest
	sorted=$(query stacks 'map(select(leaf == "work").duration_ns) | sort')
	assert_equal "$(top ".rows[0] | $sorted as \$all | [.name, .count, .max_ns == \$all[99],
		(.median_ns / \$all[49], .p99_ns / \$all[98] | . >= 1 and . < 1.01)]" --event 'u*')" '["work",100,true,true,true]'
	# The last call, unless another was preempted for longer.
	longest=$(query stacks 'map(select(leaf == "work")) | max_by(.duration_ns).args[1]')
	assert_equal "$(top '[.unit, .rows[0].name]' --event 'u*' --by arg:2 --weight duration)" "[\"microseconds\",\"$((longest))\"]"
	assert_equal "$(top '[.sum, .rows[0].max]' --event 'u*' --weight arg:1)" '[5050,100]'
	assert_equal "$(top '.rows | map(select(.name | test("^/(dev|now)")) | [.name, .count])' --event 's*' --by string)" \
		'[["/dev/null",2],["/nowhere",1]]'
	assert_equal "$(top '.rows | map(select(.name == "-2").count > 0)' --event 's*' --by returned)" '[true]'
	assert_equal "$(top '.rows | map([.name, .count])' --event 'u*' --by process)" \
		"[[\"timed $(query stacks '.[0].pid')\",100]]"
	assert_equal "$(top '.rows[0].name' --event 's*' --function open_file)" '"open_file"'
	run -0 "$UNSPOOL" top out.spool --event 'u*' --sort max
	[[ $output =~ count\ +median\ +p99\ +max.*\ [0-9.]+\ ms\ +timed\ +work ]]

	"$UNSPOOL" trim out.spool -o trimmed.spool
	"$UNSPOOL" unwind trimmed.spool -f jsonl -o trimmed
	assert_equal "$(query trimmed 'map([.duration_ns, .returned])')" "$(query stacks 'map([.duration_ns, .returned])')"
}

@test "a minimum duration keeps only the slow calls, with their stacks" {
	record --min-duration 25ms -e uprobe:timed:work ./timed
	assert_all stacks true '.duration_ns >= 25000000'
	assert_all stacks '.returned == "0x64"' 'call_path | endswith(";main;work")'
}

@test "when records are lost, no duration is another call's" {
	echo '#include <unistd.h>
		int main(void) { for (int i = 0; i < 20000; i++) getppid(), i % 500 || usleep(5000); }' >rapid.c
	compile rapid rapid.c
	record_exiting 0 --returns -e syscall:getppid -e syscall:clock_nanosleep --buffer-size 64K ./rapid
	[[ $output =~ \ [1-9][0-9]*\ lost ]]
	assert_all stacks true '.duration_ns and if .event == "syscall:getppid" then .returned != "0x0"
		else .returned == "0x0" and .duration_ns >= 5000000 end'
}

@test "--returns needs a call to time" {
	run -125 "$RECORD" --returns -e "uprobe:timed:work+$(objdump -d timed --disassemble=work | awk -F'\t' 'NF == 3 { print split($2, bytes, " "); exit }')" ./timed
	assert_contains "$output" "needs the start of a function"
	run -125 "$RECORD" --returns ./timed
	assert_contains "$output" "give -e a uprobe, kprobe or syscall event"
}

@test "running, runnable and blocked time add up to a thread's life" {
	local name tid life
	record -e cpu -e offcpu -e runqueue ./crowded
	while read -r name tid life; do
		assert_equal "$name $(query stacks "map(select(.tid == $tid).weight) | add / $life | . > 0.85 and . < 1.1")" "$name true"
	done <truth
	assert_equal "$(top '.sum > 500000' --event runqueue --function compute)" true
	assert_equal "$(top '[.rows[:3][].name] | sort' --event offcpu)" '["await_gate","main","rest"]'
	run -0 "$UNSPOOL" unwind out.spool -f folded
	assert_contains "$output" "for one flame graph, choose with --event"
}

@test "alone, the run queue leaves out the time blocked" {
	record -e runqueue ./crowded
	read -r _ tid life < <(grep waiter truth)
	assert_all stacks ".tid == $tid" '.event == "runqueue" and .stop == "root"'
	assert_equal "$(query stacks "map(select(.tid == $tid).weight) | add < $life / 2")" true
}

@test "a wakeup has the waker's stack, and whom it woke" {
	record -e wakeup ./crowded
	read -r _ tid _ < <(grep waiter truth)
	assert_all stacks 'frame("open_gate") and frame("futex_wake")' ".woken_tid == $tid and .tid == .pid"
	assert_equal "$(top '.rows[0].name' --function futex_wake)" '"open_gate"'
	assert_equal "$(query stacks 'map(select(frame("hrtimer_wakeup"))) | length')" 0
}
