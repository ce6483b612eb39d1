#!/usr/bin/env bats
# A kernel from before 5.15, which lacks helpers that the BPF programs need.

load ../guest

setup_file() {
	guest_compile_probed
	boot
}

guest_case_fallback() {
	uname -r >release
	unspool-record -e cpu -e uprobe:probed:hit -- probed hits 3
}

guest_case_refusal() {
	unspool-record --backend bpf -- touch ran || echo $? >bpf
	unspool-record -e offcpu -- touch ran || echo $? >offcpu
}

@test "the perf backend stands in, says so, and gives whole stacks" {
	unwind_case fallback
	echo "# Linux $(<release)" >&3
	assert_contains "$(<log)" "using --backend perf: "
	assert_stacks stacks hit "$MAIN;hits;hit"
	assert_equal "$(query stacks 'map(select(.event == "uprobe:probed:hit")) | length')" 3
	assert_equal "$(query stacks 'any((.event | startswith("cpu")) and .stop == "root")')" true
}

@test "what needs BPF is refused, with the version that it takes" {
	enter_case refusal
	assert_equal "$(<bpf) $(<offcpu)" "125 125"
	assert_equal "$(grep -c "Linux 5.15 or later" log)" 2
	[[ ! -e ran ]]
}
