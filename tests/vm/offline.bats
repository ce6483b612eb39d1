#!/usr/bin/env bats
# unspool itself, built for the guest, says what it says here.
# bats file_tags=one-guest,aarch64

load guest

setup_file() {
	make -s -C "$ROOT" BUILD="${BUILD:-build}" ARCH=aarch64 cross-offline
	install -D -t "$GUEST_BIN" "${BUILD:-$ROOT/build}/cross-aarch64/unspool"
	mkdir "$SHARE/root"
	tar -xf "$TESTDATA/aarch64/root.tar.zst" -C "$SHARE/root"
	cp "$TESTDATA"/{signal/dump.spool,binaries/cases,aarch64/plain.perf.data.zst} "$SHARE/root"
	boot libelf1 libdw1 libzstd1 libxxhash0 libdeflate0 liblzma5 libcapstone4 libunwind8 libarchive13
}

guest_case_x86_64() {
	unspool unwind /share/root/dump.spool --binaries /share/root -f jsonl -o stacks
}

guest_case_libunwind() {
	unspool unwind /share/root/plain.perf.data.zst --binaries /share/root --engine libunwind \
		-f jsonl -o stacks
}

@test "an x86-64 recording unwinds the same on aarch64" {
	enter_case x86_64
	"$UNSPOOL" unwind "$SHARE/root/dump.spool" --binaries "$SHARE/root" -f jsonl -o expected
	MAIN="$MAIN;signal_main" assert_program stacks signal.c
	diff expected stacks
}

@test "libunwind reads an aarch64 recording on aarch64" {
	local name
	enter_case libunwind
	for name in chain threads; do
		MAIN="$MAIN;${name}_main" assert_program stacks "$name.c"
	done
}
