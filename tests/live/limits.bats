#!/usr/bin/env bats
# The bounds on the disk while nothing is sampled, and on what kill -9 loses of waits and calls.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load ../live

# A process that is in one read until it is told a line, and then sleeps in another call.
start_reader() {
	mkfifo orders
	sh -c 'read -r line; exec sleep 1000' <orders 3>&- &
	target=$!
	exec {orders}>orders
}

now_ms() {
	date +%s%3N
}

# samples FILTER FILE...
samples() {
	"$UNSPOOL" unwind -f jsonl "${@:2}" 2>/dev/null | jq -sc "$1"
}

has() {
	[[ $(samples "$@") == true ]]
}

@test "processes that are never sampled add nothing to the file" {
	"$RECORD" -o one.spool -e crash -- sh -c 'for i in $(seq 001); do /bin/true; done'
	"$RECORD" -o many.spool -e crash -- sh -c 'for i in $(seq 500); do /bin/true; done'
	(($(stat -c %s many.spool) < $(stat -c %s one.spool) + 100))
}

@test "blank pieces stay within the limits, and don't push out a crash" {
	local limit
	for limit in --keep=1 --keep=3 --keep-size=2M --keep-size=64K; do
		rm -f out.*
		"$RECORD" -o out.spool -e crash --rotate 100ms $limit -- sh -c 'sh -c "kill -SEGV \$\$"
			until [ -n "$(find . -name "out.000000[1-9]?.spool" -o -name out.00000008.spool)" ]
			do sleep 0.05; done'
		assert_equal "$(samples 'map(.signal)' out.*.spool)" '["SIGSEGV"]'
		[[ $limit == --keep-size=2M ]] || (($(find . -name 'out.*' | wc -l) <= 3))
	done
}

@test "kill -9 leaves a wait that is under way, but for its last second" {
	local began killed
	start_reader
	start_recorder -p "$target" -e offcpu
	began=$(now_ms)
	eventually has 'length == 1 and .[0].weight > 1.5e9' out.spool
	killed=$(now_ms)
	stop_recorder KILL
	run -3 replay out.spool
	assert_all stacks true ".weight / 1e6 > $((killed - began - 1000)) and .stop == \"root\""
	assert_equal "$(query stacks length)" 1
}

@test "a wait that was written while under way counts once when it has ended" {
	start_reader
	start_recorder -p "$target" -e offcpu
	eventually has 'length == 1' out.spool
	echo >&"$orders"
	eventually has 'any(.comm == "sleep" and .weight > 4e8)' out.spool
	cp out.spool cut.spool
	stop_recorder TERM
	for file in cut.spool out.spool; do
		assert_equal "$(samples 'map(select(.weight > 4e8) | .comm)' $file)" '["sh","sleep"]'
	done
	assert_contains "$(<log)" ": $(samples length out.spool) samples"
}

# Leaves three pieces, all of which one call lasts into, and cut.spool: the last before the call ended.
record_hanging_call() {
	local number
	mkfifo orders
	exec {orders}<>orders
	first_file=out.00000001.spool start_recorder -e syscall:read --min-duration 600ms --rotate 1h -- head -c 1 orders
	eventually has 'length > 0' out.00000001.spool
	for number in 2 3; do
		kill -USR2 "$recorder"
		eventually test -e out.0000000$number.spool
	done
	cp out.00000003.spool cut.spool
	echo >&"$orders"
	wait "$recorder"
}

@test "a call that hangs is in each piece, and counts once in them all" {
	local asked='map(select(.comm == "head") | [.unreturned // false, (.lasted_ns // .duration_ns) > 6e8])'
	record_hanging_call
	for file in out.0000000[12].spool cut.spool; do
		assert_equal "$(samples "$asked" "$file")" '[[true,true]]'
	done
	"$UNSPOOL" unwind -f jsonl out.00000002.spool -o stacks
	assert_all stacks true '.stop == "root"'
	assert_equal "$(cat out.*.spool | samples "$asked" -)" '[[false,true]]'
	assert_equal "$(samples "$asked" out.*.spool)" '[[false,true]]'
	assert_equal "$(samples "$asked" out.0000000{3,1}.spool)" '[[false,true]]'
	assert_equal "$(samples "$asked" out.0000000[12].spool)" '[[true,true]]'
}

@test "a batch counts a call that hangs once, as its pieces arrive and in shards" {
	local number
	record_hanging_call
	mkdir archive
	for number in 1 3 2; do
		gzip <out.0000000$number.spool >archive/out.0000000$number.spool.gz
		run -0 "$UNSPOOL" batch archive -o whole
		assert_equal "$(awk '{ sum += $NF } END { print sum }' whole/merged.folded)" 1
	done
	assert_contains "$output" "2 unwound, 1 up to date"
	for number in 1 2 3; do
		"$UNSPOOL" batch archive -o parts --shard $number/3
	done
	assert_equal "$("$UNSPOOL" merge parts)" "$(<whole/merged.folded)"
}

@test "diff and check don't let one piece take a call from another" {
	record_hanging_call
	"$UNSPOOL" diff out.00000001.spool out.00000002.spool
	"$UNSPOOL" diff --absolute out.00000002.spool out.00000001.spool
	"$UNSPOOL" check --update out.00000001.spool
	"$UNSPOOL" check --update out.00000002.spool
	"$UNSPOOL" check out.0000000[12].spool
}

@test "a call that hangs counts once in any order of its pieces, whatever their names" {
	record_hanging_call
	cp out.00000001.spool c.spool
	cp out.00000002.spool b.spool
	cp out.00000003.spool a.spool
	assert_equal "$(samples length out.0000000{3,2,1}.spool) $(samples length out.0000000{2,1,3}.spool)" "1 1"
	assert_equal "$(samples length {a,b,c}.spool) $(samples length {c,a,b}.spool)" "1 1"
}
