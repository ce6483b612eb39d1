#!/usr/bin/env bats
# The recorder reads machine code as objdump does.

load ../helpers

# compare OBJDUMP FILE
compare() {
	require_program "$1"
	python3 "$ROOT/tests/tools/compare_instructions.py" "${UNSPOOL%/*}/tests/tools/list_instructions" "$@"
}

# bats test_tags=slow
@test "this machine's C library, with its vector code" {
	compare objdump "$(gcc -print-file-name=libc.so.6)"
}

# bats test_tags=slow
@test "the maths library of each other machine that can be probed" {
	for name in i686 aarch64 riscv64; do
		compare $name-linux-gnu-objdump "$($name-linux-gnu-gcc -print-file-name=libm.so.6)"
	done
}
