#!/usr/bin/env bats
# The sources and the manual keep to what the documents say of them.

load ../helpers
load ../manual

# assert_includes FOLDER ALLOWED [GREP_OPTION]...: ALLOWED matches the start of each project header.
assert_includes() {
	local includes
	includes=$(cd "$ROOT" && grep -rnE --include='*.[ch]' "${@:3}" '^#\s*include "' "$1")
	assert_equal "$(grep -vE "include \"($2)" <<<"$includes")" ""
}

@test "includes go only in the directions that the architecture allows" {
	local common='formats/(base/|elf/|[a-z_]+\.h)'
	assert_includes bpf 'bpf/'
	assert_includes capture 'capture/|bpf/|formats/'
	assert_includes formats/base 'formats/(base/|types\.h)'
	assert_includes formats "$common" --exclude-dir=in --exclude-dir=out
	assert_includes formats/in "$common|formats/in/"
	assert_includes formats/out "$common|formats/out/"
	assert_includes unwind 'formats/|unwind/' --exclude-dir=cli
	assert_includes unwind/cli 'formats/|unwind/(cli/|unspool\.h)'
	run -1 grep -rn --exclude-dir=cli 'include "unwind/cli/' "$ROOT/unwind"
}

@test "the manual covers every command and option of unspool" {
	local commands command status=0
	commands=$("$UNSPOOL" --help | sed -n 's/^  \([a-z]\+\)  \+.*/\1/p')
	assert_contains "$commands" unwind
	for command in $commands; do
		grep -qx ".Ss $command" "$ROOT/man/unspool.1" || fail "no section on $command" || status=1
		assert_documented unspool.1 "$UNSPOOL" "$command" || status=1
	done
	return $status
}
