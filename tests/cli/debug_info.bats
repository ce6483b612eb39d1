#!/usr/bin/env bats
# Lines and inlined calls join a recording that carries only tables, and `info` says from where.
# shellcheck disable=SC2034

load ../helpers
load ../travel

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	program=$TESTDATA/binaries/cases
	id=$(build_id "$program")
	mkdir served
	x86_64-linux-gnu-objcopy --only-keep-debug "$program" served/symbols
	x86_64-linux-gnu-objcopy --strip-debug "$program" served/program
	"$UNSPOOL" trim "$TESTDATA/chain/dump.spool" --binaries "${program%/*}" -o tables.spool
	"$UNSPOOL" trim tables.spool --embed none -o none.spool
	export DEBUGINFOD_CACHE_PATH=$PWD/cache
}

# module KEY INPUT [OPTION]...
module() {
	"$UNSPOOL" info --json "${@:2}" | jq -r ".modules[] | select(.path | endswith(\"/cases\")).$1"
}

# assert_joins DEBUG_FILE INPUT [OPTION]...
assert_joins() {
	"$UNSPOOL" unwind "${@:2}" -f jsonl -o stacks
	assert_all stacks 'leaf == "inner"' 'frame("middle") | .inlined and (.file | endswith("chain.c"))'
	assert_equal "$(module debug_file "${@:2}")" "$1"
}

# Leaves the address of a new server in `url`, once it has indexed both files.
serve() {
	require_program debuginfod
	require_program curl
	local port
	port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
	export no_proxy=127.0.0.1
	url=http://127.0.0.1:$port
	# It has no option to listen on loopback alone.
	gcc -shared -fPIC -o loopback.so -x c - <<-'END'
		#include <arpa/inet.h>
		#include <sys/syscall.h>
		#include <unistd.h>
		int bind(int fd, const struct sockaddr *address, socklen_t size) {
			if (address->sa_family == AF_INET6)
				inet_pton(AF_INET6, "::ffff:127.0.0.1", &((struct sockaddr_in6 *)address)->sin6_addr);
			if (address->sa_family == AF_INET)
				inet_pton(AF_INET, "127.0.0.1", &((struct sockaddr_in *)address)->sin_addr);
			return syscall(SYS_bind, fd, address, size);
		}
	END
	LD_PRELOAD=$PWD/loopback.so debuginfod -F -p "$port" -d index.sqlite served >server.log 2>&1 3>&- &
	target=$!
	for kind in debuginfo executable; do
		eventually curl -fs -o /dev/null "$url/buildid/$id/$kind" || fail "$(<server.log)"
	done
}

@test "tables alone give names but no lines" {
	"$UNSPOOL" unwind tables.spool -f jsonl -o stacks
	assert_stacks stacks inner "$MAIN;chain_main;outer;inner"
	assert_all stacks true 'all(.frames[]?; .line == null)'
	run -0 "$UNSPOOL" info tables.spool
	assert_contains "$output" $'found in: the recording\n    DWARF in: no file found'
}

@test "from --binaries" {
	assert_joins served/symbols tables.spool --binaries served
	assert_joins "$program" tables.spool --binaries "${program%/*}"
}

@test "from --symfs" {
	install -D served/symbols "debug/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
	assert_joins "$(find debug -type f)" tables.spool --symfs debug
	install -D "$program" "root$(module path tables.spool)"
	assert_joins "$(find root -type f)" tables.spool --symfs root
}

@test "from a file dropped into the store" {
	"$UNSPOOL" pack tables.spool --store store -o thin.spool
	assert_equal "$(module found_at thin.spool --store store)" "store/$id.tables"
	cp served/symbols "store/$id.debug"
	assert_joins "store/$id.debug" thin.spool --store store
}

@test "never from another build, whatever its name" {
	install -D "$TESTDATA/snapshot/crash" "store/$id.debug"
	cp "store/$id.debug" "store/$id.elf"
	assert_equal "$(module debug_file tables.spool --store store)" null
	assert_equal "$(module status none.spool --store store)" mismatch
}

# bats test_tags=slow
@test "from debuginfod, and only if DEBUGINFOD_URLS is set" {
	serve
	assert_equal "$(module status none.spool)" missing
	assert_equal "$(DEBUGINFOD_URLS='' module status none.spool)" missing
	install -D none.spool dumps/none.spool
	DEBUGINFOD_URLS=$url "$UNSPOOL" check --update dumps
	grep -q 'stop module_missing' dumps/none.spool.expected
	[[ ! -e cache ]]

	DEBUGINFOD_URLS=$url assert_joins "$PWD/cache/$id/debuginfo" tables.spool
	[[ ! -e cache/$id/executable ]]
	DEBUGINFOD_URLS=$url assert_joins "$PWD/cache/$id/debuginfo" none.spool
	assert_equal "$(DEBUGINFOD_URLS=$url module found_at none.spool)" "$PWD/cache/$id/executable"
	assert_equal "$(module status none.spool)" missing
}

@test "info says what was not found, and gives both IDs of a mismatch" {
	run -0 "$UNSPOOL" info none.spool
	assert_contains "$output" "build ID: $id"$'\n    missing:  give a copy with --binaries'
	install -D "$TESTDATA/snapshot/crash" wrong/cases
	run -0 "$UNSPOOL" info none.spool --binaries wrong
	assert_contains "$output" "$id"$'\n    mismatch: wrong/cases\n    its ID:   '"$(build_id wrong/cases)"
}
