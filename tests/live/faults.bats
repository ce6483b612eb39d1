#!/usr/bin/env bats
# The recorder among planted links and malformed programs.

load ../live

setup_file() {
	compile "$BIN/chain" chain.c
}

setup() {
	setup_live
	cp "$BIN/chain" .
}

@test "links planted where the old file or a piece would go are not followed" {
	echo precious >file
	echo earlier >out.spool
	ln -s file out.spool.old
	ln -s absent out.spool.old.2
	"$RECORD" -o out.spool -- true
	assert_equal "$(<out.spool.old.3)" earlier

	ln -s file piece.00000001.spool
	ln -s absent piece.00000002.spool
	"$RECORD" -o piece.spool --rotate 10M -- true
	[[ -f piece.00000003.spool && ! -e absent ]]
	assert_equal "$(<file)" precious
}

@test "a program whose section headers are nonsense is recorded" {
	local table place
	table=$(readelf -h chain | awk '/Start of section headers/ {print $5}')
	# The table's offset; its entry size, count and names; and the entries. The kernel reads none.
	for place in 40:8 58:6 $((table + 64)):1500; do
		cp chain odd
		head -c "${place#*:}" /dev/zero | tr '\0' '\376' |
			dd of=odd bs=1 seek="${place%:*}" conv=notrunc status=none
		"$RECORD" -o out.spool -- ./odd
		"$UNSPOOL" unwind out.spool -f jsonl -o out.jsonl
		assert_all out.jsonl '.comm == "odd"' '.frames | length > 0'
	done
}
