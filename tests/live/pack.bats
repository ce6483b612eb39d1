#!/usr/bin/env bats
# pack and trim on what no stored dump has.

load ../live
load ../travel

PROGRAMS=$ROOT/tests/live/programs

# sample CALL_GRAPH COMMAND...
sample() {
	require_program perf
	perf record -qN -k mono -e cpu-clock -F 499 --call-graph "$1" -o dump -- "${@:2}"
}

@test "secrets in variables and registers are trimmed away" {
	local flag secret
	for flag in -fomit-frame-pointer -fno-omit-frame-pointer; do
		compile secret "$PROGRAMS/secret.c" -I"$ROOT" "$flag"
		rm -f dump
		"$RECORD" -o dump -- ./secret QLOCALXZ QSAVEDXZ QINREGXZ
		assert_travels dump
		assert_all original 'leaf == "spin"' '.stop == "root"'
		for secret in qlocalxz qsavedxz qinregxz; do
			(($(occurrences "$secret" pack.spool) > 0))
			assert_equal "$(occurrences "$secret" trim.spool)" 0
		done
		assert_equal "$(occurrences QLOCALXZ trim.spool)" 0
	done
}

@test "a secret in a core is trimmed away" {
	require_program gdb
	compile secret "$PROGRAMS/secret.c" -I"$ROOT"
	env -i "$(command -v gdb)" -nx -batch -ex run -ex 'gcore dump' --args ./secret QLOCALXZ QSAVEDXZ QINREGXZ
	assert_travels dump
	(($(occurrences qlocalxz pack.spool) > 0))
	run -1 grep -aiE 'q(local|saved|inreg)xz' <(zstd -dcq trim.spool)
}

@test "a probe's string is packed, and trimmed away" {
	compile secret "$PROGRAMS/secret.c" -I"$ROOT"
	run --separate-stderr "$RECORD" -o dump -e uprobe:./secret:hold_in_saved_register --string 2 -- \
		./secret A B QSTRINGZ
	# shellcheck disable=SC2154 # set by run
	((status == 0)) || unavailable "$stderr"
	assert_travels dump
	assert_contains "$("$UNSPOOL" unwind pack.spool -f jsonl)" QSTRINGZ
	assert_equal "$(occurrences QSTRINGZ trim.spool)" 0
}

@test "ready-made chains, and stacks that were cut" {
	compile program deep.c -fno-omit-frame-pointer
	sample fp ./program
	assert_travels dump
	assert_contains "$(<original)" '"recorded"'
	sample dwarf,512 ./program
	assert_travels dump
	assert_contains "$(<original)" '"stack_cut"'
}

@test "a program without a build ID, in the file and in a store" {
	compile program chain.c -Wl,--build-id=none
	sample dwarf ./program
	assert_travels dump
	"$UNSPOOL" trim dump --store store -o thin
	compile program threads.c -Wl,--build-id=none
	outline trim.spool >stacks
	assert_same original stacks
	outline thin --store store >stacks
	assert_same original stacks
	outline thin >stacks
	assert_contains "$(<stacks)" module_mismatch
}

@test "a replaced program without a recorded ID never lends its names" {
	compile program chain.c -Wl,--build-id=none
	sample dwarf ./program
	compile program threads.c -Wl,--build-id=none
	"$UNSPOOL" pack dump -o packed
	outline dump >original
	outline packed >stacks
	assert_contains "$(<stacks)" module_mismatch
	assert_same original stacks
}

@test "a stripped Go program" {
	require_program go
	go build -ldflags='-s -w' -o program "$PROGRAMS/busy.go"
	"$RECORD" -F 299 -o dump -- ./program
	assert_travels dump
	assert_all trim.jsonl 'leaf == "main.inner"' '.stop == "root"'
}

@test "a core of a Go program on its system stack" {
	require_program go
	require_program gdb
	go build -o program "$PROGRAMS/busy.go"
	env -i "$(command -v gdb)" -nx -batch -ex 'handle all nostop noprint' -ex 'break runtime.copystack' \
		-ex run -ex 'gcore dump' ./program
	assert_travels dump
	assert_all trim.jsonl 'leaf == "runtime.copystack"' '.stop == "root"'
}

@test "programs without call frame information" {
	local source
	for source in realigned.c signal.c; do
		compile program "$source" -g0 -s -fno-asynchronous-unwind-tables -fno-omit-frame-pointer
		"$RECORD" -o "$source.spool" -- ./program
		assert_travels "$source.spool"
	done
}

@test "names of generated code" {
	local kind
	compile tiny_jit "$PROGRAMS/tiny_jit.c" -I"$ROOT" -D_GNU_SOURCE -O0
	sample dwarf ./tiny_jit dump
	assert_travels dump
	assert_stacks trim.jsonl first_callback "$MAIN;run;first outer;inner;first_callback"
	for kind in map memfd; do
		"$RECORD" -o "$kind.spool" -- unshare --mount --pid --fork \
			sh -c "mount --bind . /tmp && cd /tmp && ./tiny_jit $kind"
		assert_travels "$kind.spool" --binaries .
		assert_stacks trim.jsonl second_callback "$MAIN;run;second outer;inner;second_callback"
	done
}

@test "a library inside a zip" {
	compile zipped "$PROGRAMS/zipped.c"
	echo 'void outer(void) { for (volatile long i = 0; i < 100000000; i++); }' >library.c
	compile library.so library.c -shared -fPIC -nostdlib -Wl,-e,outer
	python3 - <<-'END'
		import zipfile
		with zipfile.ZipFile("base.apk", "w") as apk:
		    apk.writestr("pad", bytes(65536 - 60 - len("padlibrary.so")))
		    apk.write("library.so")
	END
	"$RECORD" -o recorded -- ./zipped base.apk 65536
	sample dwarf ./zipped base.apk 65536
	for input in recorded dump; do
		assert_travels "$input"
		assert_stacks trim.jsonl outer "$MAIN;outer"
	done
}

@test "the commands of docs/device.md" {
	require_program perf
	mkdir device build
	compile build/app chain.c
	strip -o device/app build/app
	ln -s "${RECORD%/*}" build/static-aarch64
	# The device is a folder, and the service records one program of ours.
	# shellcheck disable=SC2317
	{
		ssh() { (cd device && sh -c "${*:2}"); }
		scp() { cp "${1/#device:/device/}" "${2/#device:/device/}"; }
		systemctl() { [[ $1 == reload ]] || "$RECORD" -o pieces/all.spool --rotate 1M --store pieces/.modules -- device/app; }
	}
	export -f ssh scp systemctl
	mkdir pieces
	run_guide device.md "s|/var/lib/unspool|pieces|; s|14:04:30|$(date -Is -d -1min)|; s|14:05:30|$(date -Is -d +9min)|" >log
	grep -q 'middle at .*chain.c:' log
	for file in app perf incident; do
		alone outline "$file.spool" --binaries build >stacks
		assert_all stacks 'leaf == "inner"' '.stop == "root"'
	done
}

@test "pack and trim write the same bytes with any number of threads" {
	local command threads
	# shellcheck disable=SC2016
	"$RECORD" -F 4999 -- sh -c 'i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done'
	for command in pack trim; do
		for threads in 1 4; do
			"$UNSPOOL" $command unspool.spool -j$threads -o "$command-$threads.spool"
		done
		cmp "$command-1.spool" "$command-4.spool"
	done
}
