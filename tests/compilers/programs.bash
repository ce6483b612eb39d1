# shellcheck shell=bash
# Loads and runs every BPF program. The verifier judges what a compiler made of the source, so this
# is done for each of $COMPILERS, both on this machine and in guests.
# shellcheck disable=SC2016

: "${COMPILERS:?use make test-compilers or make test-vm}"

# record_every_kind RECORDER NAME [OPTION]...: writes NAME.spool, and to NAME.loaded the number of
# programs that the recorder held. It needs `probed` on the PATH, and also runs in busybox's shell.
record_every_kind() {
	recorder=$1 name=$2
	shift 2
	"$recorder" --backend bpf -o "$name.spool" -e cpu -e offcpu -e signal -e crash -e syscall:openat \
		-e uprobe:probed:hit -e tracepoint:signal:signal_generate "$@" -- sh -c '
		grep -l ^prog_type /proc/$PPID/fdinfo/* | wc -l >"$0.loaded"
		probed hits 1; probed opens; probed naps 50; probed terminate; probed crash
		i=0; while [ $((i += 1)) -lt 5000 ]; do :; done' "$name"
}

# record_with_each FOLDER [OPTION]...: with FOLDER/*/unspool-record, and these options in the full
# recording. The verifier skips what options turn off.
record_with_each() {
	folders=$1
	shift
	for folder in "$folders"/*; do
		record_every_kind "$folder/unspool-record" "${folder##*/}-plain"
		record_every_kind "$folder/unspool-record" "${folder##*/}-full" \
			--string 1 --string 2 --rate-limit 100000 --returns -e runqueue -e wakeup -e alloc "$@"
	done
}

# copy_recorders BUILD_FOLDER FOLDER
copy_recorders() {
	local compiler
	for compiler in $COMPILERS; do
		install -D -t "$2/${compiler##*/}" "$1/by/$compiler/unspool-record" || return
	done
}

# assert_every_kind UNLOADED [UNWIND_OPTION]...: checks what record_with_each left in the current
# folder. All programs but so many were loaded.
assert_every_kind() {
	local compiler name unloaded=$1
	shift
	for compiler in $COMPILERS; do
		for name in "${compiler##*/}"-{plain,full}; do
			echo "$name"
			"$UNSPOOL" unwind "$name.spool" -f jsonl -o "$name.jsonl" "$@"
			assert_equal "$(query "$name.jsonl" \
				'map(select(.stop == "root").event | sub("[:-].*"; "")) | unique
				- ["alloc", "kprobe", "runqueue", "wakeup"] | join(" ")')" \
				'cpu crash offcpu signal syscall tracepoint uprobe'
			# A tick can come while the kernel is stepping a probed return.
			jq -c 'select(.event != "cpu" or .frames[0].method != "kernel")' "$name.jsonl" >probed.jsonl
			assert_stacks probed.jsonl hit "$MAIN(;naps)?;hits;hit"
		done
		assert_equal "$(($(<"$name.loaded") + unloaded))" "$(cat "$ROOT"/bpf/*.[ch] | grep -c '^SEC(')"
		assert_all "$name.jsonl" '.event == "syscall:openat" or .event == "uprobe:probed:hit"' '.duration_ns > 0'
		assert_all "$name.jsonl" '.event == "runqueue"' '.weight > 0'
	done
}
