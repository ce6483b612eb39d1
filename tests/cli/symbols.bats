#!/usr/bin/env bats
# Names, lines and inlined calls. What is expected comes from marks in the sources, or from peers.

load ../helpers

setup() {
	SYMBOLIZE=${UNSPOOL%/*}/tests/tools/symbolize
	SOURCES=$TESTDATA/symbols
	cd "$BATS_TEST_TMPDIR" || return
}

# build COMPILER [FLAG]...: makes ./chain, and ./addresses from running it.
build() {
	"$1" -O2 -g -fPIE -c -w "${@:2}" "$SOURCES/chain.c" "$SOURCES/other.c"
	"$1" -O2 -g -pie -w "${@:2}" -o chain chain.o other.o
	./chain >addresses
}

# call FUNCTION FILE [MARK]
call() {
	printf '\t%s %s:%s' "$1" "$SOURCES/$2" "$(grep -nF "[${3:-$1}]" "$SOURCES/$2" | cut -d: -f1)"
}

# assert_chain FILE...
assert_chain() {
	assert_equal "$("$SYMBOLIZE" "$@" <addresses | cut -f3- | sed 's/^/\t/')" "$(
		call inner chain.h && call middle chain.c && call outer chain.c && echo
		call rare chain.c && call outer chain.c cold && echo
		call inner chain.h && call other_unit other.c
	)"
}

# names FILE ADDRESS...: the symbols there, on one line.
names() {
	printf '%x\n' "${@:2}" | "$SYMBOLIZE" "$1" | cut -f2 | paste -sd' '
}

# section FILE NAME: its address, offset and size.
section() {
	readelf -SW "$1" | sed -n "s/.* $2  *[A-Z]*  *\(\w*\) \(\w*\) \(\w*\).*/0x\1 0x\2 0x\3/p"
}

# assert_plt FILE FUNCTION...: the direct calls in `caller` go to these functions' entries.
assert_plt() {
	local targets
	mapfile -t targets < <(llvm-objdump --disassemble-symbols=caller "$1" |
		sed -n 's/.*\t\(callq\|bl\)\t\(0x\w*\).*/\2/p')
	assert_equal "$(names "$1" "${targets[@]}")" "$(printf '%s@plt\n' "${@:2}" | paste -sd' ')"
}

write_caller() {
	cat >caller.c <<-'END'
		void first(void), second(void), taken(void), picked(void);
		void *caller(void) { first(); second(); taken(); picked(); return taken; }
	END
	cat >picked.c <<-'END'
		static void chosen(void) {}
		static void *resolve(void) { return chosen; }
		__attribute__((ifunc("resolve"), visibility("hidden"))) void picked(void);
	END
}

# bats test_tags=slow
@test "DWARF 2 to 5 from gcc and clang, with cold parts" {
	for compiler in gcc clang; do
		for version in 2 3 4 5; do
			build "$compiler" "-gdwarf-$version"
			assert_chain chain
		done
	done
}

@test "strict DWARF 2, whose units state no extent" {
	build gcc -gdwarf-2 -gstrict-dwarf -ffunction-sections -fno-reorder-blocks-and-partition
	assert_contains "$("$SYMBOLIZE" chain <addresses)" "$(call other_unit chain.h inner)"
}

@test "64-bit DWARF and type units" {
	build clang -gdwarf64 -fdebug-types-section
	assert_chain chain
}

@test "objects from both compilers, so that .debug_aranges is partial" {
	clang -O2 -g -c "$SOURCES/chain.c"
	gcc -O2 -g -o chain chain.o "$SOURCES/other.c"
	./chain >addresses
	assert_chain chain
}

@test "link-time optimization" {
	build gcc -flto
	assert_chain chain
	build clang -flto -fuse-ld=lld
	assert_chain chain
}

# bats test_tags=slow
@test "functions that the linker discarded claim no address" {
	for linker in bfd gold lld mold; do
		for version in 4 5; do
			build gcc "-gdwarf-$version" -ffunction-sections -Wl,--gc-sections "-fuse-ld=$linker"
			assert_chain chain
			assert_equal "$(nm chain | grep ' _start$' | "$SYMBOLIZE" chain | cut -f2-)" _start
		done
	done
}

@test "compressed sections in a separate debug file" {
	build gcc
	strip -o stripped chain
	for method in zlib zlib-gnu zstd; do
		objcopy --only-keep-debug "--compress-debug-sections=$method" chain chain.debug
		assert_chain stripped chain.debug
	done
}

@test "a dwz supplement, in GNU and standard form" {
	require_program dwz
	for form in "" --dwarf-5; do
		build gcc
		cp chain twin
		dwz ${form:+"$form"} -m common chain twin
		assert_chain chain chain common
	done
}

# bats test_tags=slow
@test "split DWARF, in its own files and in a package" {
	for compiler in gcc clang; do
		for version in 4 5; do
			rm -f ./*.dwp
			build "$compiler" "-gdwarf-$version" -gsplit-dwarf
			assert_chain chain
			# llvm-dwp 14 never finishes on gcc's DWARF 5.
			[[ $compiler$version != gcc5 ]] || continue
			llvm-dwp -o chain.dwp ./*.dwo
			rm ./*.dwo
			assert_chain chain
		done
	done
}

@test "split DWARF is found beside a program that has moved" {
	mkdir built && cd built
	build gcc -gsplit-dwarf
	cd .. && mv built moved && cd moved
	assert_chain chain
}

@test "a split file from another build, or a FIFO, leaves only lines" {
	build gcc -gsplit-dwarf
	mv other.dwo chain.dwo
	mkfifo other.dwo
	run -0 timeout 60 "$SYMBOLIZE" chain <addresses
	assert_equal "$(sed -n '1p;3p' <<<"$output" | cut -f3- | uniq)" "$(call '??' chain.h inner | cut -f2)"
}

@test "a function inside another, or inside a type, has its inlined calls" {
	cat >nested.cc <<-'END'
		static inline int twice(volatile int *at) { return *at + *at; }
		int (*outer())(volatile int *) {
			struct local { static int inner(volatile int *at) { return twice(at); } };
			return local::inner;
		}
	END
	g++ -O1 -g -shared -fPIC -o nested.so nested.cc
	[[ $(nm nested.so | awk '/inner/ { print $1 }' | "$SYMBOLIZE" -C nested.so | cut -f3-) =~ ^twice.*:1.*inner.*:3$ ]]
}

# bats test_tags=slow
@test "C++ agrees with llvm-symbolizer or addr2line" {
	for compiler in g++ clang++; do
		"$compiler" -O2 -g -o containers "$SOURCES/containers.cc"
		"$ROOT/tests/tools/compare_symbols.py" --count "${SYMBOL_ADDRESSES:-1000}" "$SYMBOLIZE" containers
	done
}

@test "the C library agrees with llvm-symbolizer or addr2line" {
	id=$(readelf -n "$(gcc -print-file-name=libc.so.6)" | sed -n 's/.*Build ID: //p')
	debug=/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug
	[[ -e $debug ]] || unavailable "libc6-dbg is not installed"
	"$ROOT/tests/tools/compare_symbols.py" --count "${SYMBOL_ADDRESSES:-300}" "$SYMBOLIZE" "$debug"
}

@test "aliases, gaps, nesting, labels, versions and symbols without a size" {
	echo 'V1 {};' >versions
	gcc -shared -nostdlib -Wl,--version-script=versions -o names.so "$SOURCES/names.s"
	read -r text _ < <(section names.so .text)
	mapfile -t addresses < <(seq $((text + 7)) 8 $((text + 135)))
	assert_equal "$(names names.so "${addresses[@]}")" "public ?? strong strong enclosing enclosing \
nested nested enclosing enclosing untyped untyped versioned versioned last last ??"
}

@test "dynamic symbols without section headers" {
	for style in gnu sysv; do
		gcc -O2 -shared -fPIC "-Wl,--hash-style=$style" -o other.so "$SOURCES/other.c"
		llvm-objcopy --strip-sections other.so bare.so
		nm -D --defined-only other.so >exported
		assert_equal "$("$SYMBOLIZE" bare.so <exported | cut -f2)" "$(cut -d' ' -f3 exported)"
	done
}

@test "PLT entries on x86-64, from each linker" {
	require_x86_64
	write_caller
	for linker in bfd gold lld mold bfd\ -Wl,-z,ibtplt lld\ -Wl,-z,force-ibt bfd\ -Wl,-z,now; do
		# shellcheck disable=SC2086
		gcc -shared -nostdlib -fPIC -fcf-protection -fuse-ld=$linker -o caller.so caller.c picked.c
		assert_plt caller.so first second taken picked
	done
}

@test "PLT entries on aarch64, plain and with branch protection" {
	write_caller
	clang --target=aarch64-linux-gnu -fPIC -mbranch-protection=standard -c caller.c picked.c
	for options in now force-bti pac-plt; do
		ld.lld -shared -z "$options" -o caller.so caller.o picked.o
		assert_plt caller.so first second taken picked
	done
}

# bats test_tags=slow
@test "damage anywhere in the symbols or DWARF is survived" {
	build gcc
	python3 - "$SYMBOLIZE" <<-'END'
		import pathlib, random, subprocess, sys
		whole, chance = pathlib.Path("chain").read_bytes(), random.Random(0)
		tables = whole.index(b"GCC: (")
		for _ in range(100):
		    damaged = bytearray(whole)
		    for _ in range(20):
		        damaged[chance.randrange(tables, len(whole))] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
		    pathlib.Path("damaged").write_bytes(damaged)
		    with open("addresses") as addresses:
		        result = subprocess.run([sys.argv[1], "damaged"], stdin=addresses, capture_output=True, timeout=60)
		    assert result.returncode == 0 or result.stderr.startswith(b"symbolize: "), result
	END
}

@test "what a current clang makes of concepts and requires-clauses is demangled" {
	cat >new.cc <<-'END'
		template <class T> concept Small = sizeof(T) < 9;
		template <bool> struct when { using type = int; };
		template <Small T> int constrained(T) { return 1; }
		template <class T> int clause(T) requires Small<T> { return 2; }
		template <class T, typename when<Small<T>>::type = 0> int enabled(T) { return 3; }
		int all() { return constrained(1) + clause(1) + enabled(1); }
	END
	clang++-19 -std=c++20 -shared -fPIC -nostdlib -o new.so new.cc
	assert_equal "$(nm -n new.so | awk '$2 == "W" { print $1 }' | "$SYMBOLIZE" -C new.so | cut -f2 | paste -sd' ')" \
		'int constrained<int>(int) int clause<int>(int) requires Small<int> int enabled<int, 0>(int)'
}

@test "an exported function whose name is damaged has none" {
	local address number table
	echo 'int alpha(void) { return 1; }' | gcc -shared -s -x c -o lib.so -
	read -r number address _ < <(readelf -W --dyn-syms lib.so | grep ' alpha$' | tr -d :)
	assert_equal "$(names lib.so "0x$address")" alpha
	read -r _ table _ < <(section lib.so .dynsym)
	printf '\377\377\377' | dd of=lib.so bs=1 seek=$((table + 24 * number)) conv=notrunc status=none
	assert_equal "$(names lib.so "0x$address")" "$(names lib.so 0)"
}
