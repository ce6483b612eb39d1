# shellcheck shell=bash disable=SC2016
# Checks of timed calls, against what tests/live/programs/exits.* print. Each reads the file `stacks`.

# assert_every_exit TRUTH: each call that exits.c reports has its result, and a time within its bounds.
assert_every_exit() {
	query stacks '.[] | "\(.event | sub(".*:"; "")) \(.returned) \(.duration_ns)"' | paste "$1" - >both
	assert_equal "$(awk '$1 != $4 || $2 != $5 || $6 > $3 || $6 < 1000000' both)" ""
	assert_equal "$(wc -l <both)" 20
}

# assert_guarded: `guard' always returns, and `work' unless its number is odd.
assert_guarded() {
	local results='map(select(.event | contains($name)) | .unreturned // .returned) | sort | join(" ")'
	assert_equal "$(query stacks "$results" --arg name guard)" '0x64 0x66 0x68 0xc9 0xcb 0xcd'
	assert_equal "$(query stacks "$results" --arg name work)" 'true true true 0x64 0x66 0x68'
}
