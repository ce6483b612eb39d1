#!/usr/bin/env bats

load guest
load ../compilers/programs

# shellcheck disable=SC2034
GUEST_FUNCTIONS=(record_every_kind record_with_each)

guest_case_compilers() {
	uname -r >release
	record_with_each /tmp/bin/by -e kprobe:do_nanosleep
}

# bats test_tags=one-guest, x86_64, aarch64
@test "every BPF program loads and runs in the guest, whichever compiler built it" {
	guest_compile_probed
	copy_recorders "${GUEST_RECORD%/*}" "$GUEST_BIN/by"
	boot
	enter_case compilers
	echo "# Linux $(<release): $COMPILERS" >&3
	assert_every_kind 0 --binaries "$GUEST_BIN" --binaries "$GUEST_ROOT"
	for stacks in *-full.jsonl; do
		assert_all "$stacks" '.event == "kprobe:do_nanosleep"' '.duration_ns > 0 and .stop == "root"'
	done
}
