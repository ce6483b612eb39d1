#!/usr/bin/env bats
# A library that is mapped from an offset in an uncompressed zip, as from an APK.

load ../live

setup() {
	setup_live
	compile zipped "$PROGRAMS/zipped.c"
	cat >library.c <<-'END'
		static void inner(void) { for (volatile long i = 0; i < 200000000; i++); }
		__attribute__((visibility("hidden"))) void outer(void) { inner(); }
	END
	compile library.so library.c -O0 -fomit-frame-pointer -shared -fPIC -nostdlib -Wl,-e,outer
	# Another library comes first, and is padded so that the second starts at 64 KiB.
	compile decoy.so library.c -shared -fPIC -Dinner=decoy
	python3 - <<-'END'
		import zipfile
		with zipfile.ZipFile("base.apk", "w") as apk, open("decoy.so", "rb") as decoy:
		    apk.writestr("decoy.so", decoy.read().ljust(65536 - 60 - len("decoy.solibrary.so"), b"\0"))
		    apk.write("library.so")
	END
	rm library.so decoy.so
}

check() {
	"$UNSPOOL" unwind dump -f jsonl -o stacks
	assert_stacks stacks inner "$MAIN;outer;inner"
}

@test "a library inside a zip, recorded by unspool-record" {
	"$RECORD" -o dump -- ./zipped base.apk 65536
	check
}

@test "a library inside a zip, recorded by perf" {
	require_program perf
	perf record -qN -e cpu-clock -F 499 --call-graph dwarf -o dump -- ./zipped base.apk 65536
	check
}
