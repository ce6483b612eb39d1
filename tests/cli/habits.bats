#!/usr/bin/env bats
# Filters, and how unspool behaves at a terminal, in a pipe and after a typing mistake.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cat "$TESTDATA"/{threads,syscalls,forks}/dump.spool >mixed.spool
	INPUT=(mixed.spool --binaries "$TESTDATA/binaries")
	"$UNSPOOL" unwind "${INPUT[@]}" -f jsonl >all 2>/dev/null
}

# selects JQ_CONDITION OPTION...: the options keep the same samples as jq does, and not all or none.
selects() {
	local wanted
	wanted=$(query all ".[0].time_ns as \$start | map(select($1))")
	[[ $wanted != '[]' && $wanted != "$(query all .)" ]] || fail "$1 tells nothing apart" || return
	"$UNSPOOL" unwind "${INPUT[@]}" -f jsonl "${@:2}" >kept 2>/dev/null
	assert_equal "$(query kept .)" "$wanted"
}

# at_terminal COMMAND...
at_terminal() {
	TERM=xterm script -qec "${*@Q}" /dev/null </dev/null
}

@test "filters by process, thread, time and function" {
	local pid tid
	pid=$(query all '.[0].pid')
	tid=$(query all 'map(select(.tid != .pid))[0].tid')
	selects ".pid == $pid" --pid "$pid"
	selects ".tid == $tid" --tid "1,$tid"
	selects '.time_ns - $start | . >= 5e6 and . < 3e7' --time 5ms-0.03
	selects '.time_ns - $start >= 1e7' --time 0.01-
	selects 'any(.frames[]; .function // "" | test("^(syscalls|forks)_m"))' --function '^(syscalls|forks)_m'
	selects "(.pid != $pid) and any(.frames[]; .function == \"forks_main\")" --function forks_main --comm 'c*s' --event cpu
}

@test "filters by name, event and stop reason" {
	local both=("${INPUT[@]}" "$TESTDATA/core/gcore.zst" "$TESTDATA/format-v1/dump.spool")
	INPUT=("${both[@]}" --symfs .)
	"$UNSPOOL" unwind "${INPUT[@]}" -f jsonl >all 2>/dev/null
	selects '.comm == "bare"' --comm bare
	selects '.event == "core"' --event core
	selects '.stop == "root"' --stop ROOT
	selects '.stop != "root"' --stop unfinished
	selects '.stop == "root"' --stop 'depth-limit, root'
}

@test "info and trim take the filters too" {
	local count
	count=$(query all 'map(select(any(.frames[]; .function == "forks_main"))) | length')
	assert_equal "$("$UNSPOOL" info "${INPUT[@]}" --json --function forks_main | jq .samples)" "$count"
	"$UNSPOOL" trim "${INPUT[@]}" --function forks_main -o few.spool
	assert_equal "$("$UNSPOOL" info few.spool --json | jq .samples)" "$count"
}

@test "a malformed filter is bad usage" {
	local option
	for option in --pid=x --tid= --time=3 --time=3-1 --time=a-b '--function=(' --stop=short; do
		run -2 "$UNSPOOL" unwind mixed.spool "$option"
	done
}

@test "part of a signature is looked for as typed" {
	"${UNSPOOL%/*}/tests/tools/named_recording" 'parse(int, char)' /absent 0 >named.spool
	assert_equal "$("$UNSPOOL" info named.spool --json --function 'parse(int' | jq .samples)" 2
}

@test "options that rule each other out are bad usage" {
	run -2 "$UNSPOOL" unwind mixed.spool --function main --no-symbols
	run -2 "$UNSPOOL" unwind mixed.spool --scan --engine libdw
}

@test "text is not written under the name of another kind of file, nor over a program" {
	run -2 "$UNSPOOL" unwind mixed.spool -o graph.svg
	run -2 "$UNSPOOL" unwind mixed.spool -o new.spool
	run -2 "$UNSPOOL" diff mixed.spool mixed.spool -o change.pprof
	[[ ! -e graph.svg && ! -e new.spool && ! -e change.pprof ]]
	cp "$TESTDATA/binaries/cases" program
	run -2 "$UNSPOOL" unwind mixed.spool -o program
	cmp "$TESTDATA/binaries/cases" program
}

@test "the format follows the output's extension unless it is given" {
	"$UNSPOOL" unwind "${INPUT[@]}" -o out.JSONL
	cmp out.JSONL all
	"$UNSPOOL" unwind "${INPUT[@]}" -o out.folded
	assert_equal "$(awk '{ sum += $NF } END { print sum }' out.folded)" "$(wc -l <all)"
	"$UNSPOOL" unwind "${INPUT[@]}" -f jsonl -o other.folded
	cmp other.folded all
}

@test "colour is for terminals, and not with NO_COLOR" {
	assert_contains "$(at_terminal "$UNSPOOL" unwind "${INPUT[@]}")" $'\e[33m'
	[[ $(NO_COLOR=1 at_terminal "$UNSPOOL" unwind "${INPUT[@]}") != *$'\e'* ]]
	[[ $(TERM=xterm "$UNSPOOL" unwind "${INPUT[@]}" 2>&1) != *$'\e'* ]]
}

@test "a closed pipe ends it without a word" {
	for _ in {1..200}; do cat mixed.spool; done >long.spool
	"$UNSPOOL" unwind long.spool 2>errors | head -n 1
	(trap '' PIPE && "$UNSPOOL" unwind long.spool 2>>errors | head -n 1)
	(trap '' PIPE && { "$UNSPOOL" pack long.spool --binaries "$TESTDATA/binaries" --embed full -o - 2>ending || echo $? >>ending; } | true)
	assert_contains "$(<ending)" $'Broken pipe\n1'
	assert_equal "$(<errors)" ""
}

@test "a failure leaves the old output, and nothing beside it" {
	mkdir out
	echo old >out/stacks.txt
	run -1 "$UNSPOOL" unwind mixed.spool absent.spool -o out/stacks.txt
	assert_equal "$(ls -A out) $(<out/stacks.txt)" "stacks.txt old"
}

@test "a mistyped command gets a suggestion" {
	run -2 "$UNSPOOL" unwnid
	assert_contains "$output" "did you mean \`unwind'"
	run -2 "$UNSPOOL" mixed.spool
	assert_contains "$output" "unspool unwind mixed.spool"
	run -2 "$UNSPOOL" frobnicate
	[[ $output != *"did you mean"* ]]
}

# complete_words WORD...: what bash offers for the last one.
complete_words() {
	# shellcheck source=unwind/cli/completion.bash
	source "$ROOT/unwind/cli/completion.bash"
	COMP_WORDS=("$UNSPOOL" "$@")
	COMP_CWORD=$#
	_unspool "$UNSPOOL" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	echo "${COMPREPLY[*]}"
}

@test "bash completes commands, options and their values" {
	assert_equal "$(complete_words cross)" crosscheck
	assert_equal "$(complete_words unwind --no-)" "--no-inline --no-kernel --no-symbols"
	assert_equal "$(complete_words unwind -f f)" folded
	assert_equal "$(complete_words diff -f j)" json
}

@test "every command's help has an example" {
	local command
	for command in $(complete_words ''); do
		[[ $command == -* ]] || assert_contains "$("$UNSPOOL" "$command" --help)" "  unspool $command "
	done
}
