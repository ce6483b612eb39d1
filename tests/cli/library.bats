#!/usr/bin/env bats
# The installed library, as a caller meets it.

load ../helpers
load ../installed

setup_file() {
	export INSTALLED=$BATS_FILE_TMPDIR/prefix
	export PKG_CONFIG_PATH=$INSTALLED/lib/pkgconfig
	run_make "$ROOT" install-offline PREFIX="$INSTALLED" CLANG=false BPFTOOL=false
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	extract_examples <"$INSTALLED/share/man/man3/libunspool.3"
}

# build NAME LIBRARY_FLAGS. Only the link takes CFLAGS: the examples read their own stacks, in which
# a sanitizer would put forbidden bytes.
build() {
	# shellcheck disable=SC2046,SC2086
	"${CC:-cc}" -std=c11 -O2 -g -Wall -Wextra -Werror $(pkg-config --cflags unspool) -c "$1.c" &&
		"${CC:-cc}" ${CFLAGS:-} -o "$1" "$1.o" $2
}

shared_flags() {
	echo "$(pkg-config --libs unspool) -Wl,-rpath,$INSTALLED/lib"
}

static_flags() {
	pkg-config --static --libs unspool | sed 's/-lunspool/-l:libunspool.a/'
}

# check_examples LIBRARY_FLAGS
check_examples() {
	build stacks "$1"
	build backtrace "$1"
	build record "$1"
	env -i ./backtrace >own
	assert_own_stack "$(<own)"

	env -i ./record
	rm record
	./stacks self.spool >stored
	assert_own_stack "$(<stored)"
	"$INSTALLED/bin/unspool" unwind self.spool -f jsonl >self.jsonl
	assert_all self.jsonl true '.comm == "example" and .event == "self" and .stop == "root"'

	run -1 ./stacks stacks.c
	assert_contains "$output" stacks.c
}

declared() {
	grep -oE '\bunspool_[a-z_]+\(' "$INSTALLED/include/unspool.h" | tr -d '(' | sort -u
}

@test "the manual's examples run with the shared library" {
	check_examples "$(shared_flags)"
	assert_contains "$(readelf -d stacks)" '[libunspool.so.1]'
}

@test "the manual's examples run with the static library" {
	check_examples "$(static_flags)"
	[[ $(readelf -d stacks) != *libunspool* ]]
}

@test "a program links to the build folder as it is, and to neither reference engine" {
	export PKG_CONFIG_PATH=${UNSPOOL%/*}
	check_examples "$(pkg-config --libs unspool)"
	assert_contains "$(ldd stacks)" "$PKG_CONFIG_PATH/libunspool.so.1"
	[[ ! $(ldd stacks && pkg-config --static --libs unspool) =~ (lib|-l)(unwind|dw|archive) ]]
}

@test "a caller gets interpreted frames unless it asks for native ones only" {
	cat >runtimes.c <<-'EOF'
		#include <stdio.h>
		#include <unspool.h>
		int main(int count, char **words)
		{
			struct unspool_options options = {.size = sizeof(options), .flags = count > 2 ? UNSPOOL_NATIVE_ONLY : 0};
			const struct unspool_stack *stack;
			struct unspool_input *input;
			struct unspool_error error;
			struct unspool *session;
			if (unspool_new(&options, &session, &error) || unspool_open(session, words[1], &input, &error) ||
			    unspool_next(input, &stack, &error) != 1)
				return 1;
			for (size_t i = 0; i < stack->frame_count; i++)
				if (stack->frames[i].runtime)
					printf("%s:%s ", stack->frames[i].runtime, stack->frames[i].function);
			unspool_close(input);
			unspool_free(session);
		}
	EOF
	build runtimes "$(shared_flags)"
	run -0 ./runtimes "$TESTDATA/python/3.11.spool" native
	assert_equal "$output" ""
	run -0 ./runtimes "$TESTDATA/python/3.11.spool"
	assert_equal "$output" "python:here python:Shape.__init__ python:main python:<module> "
}

@test "options from a later header are taken if all that is new in them is zero" {
	cat >later.c <<-'EOF'
		#include <stdio.h>
		#include <unspool.h>
		int main(int count, char **words)
		{
			struct { struct unspool_options known; long later; } options = {{.size = sizeof(options)}, count - 1};
			struct unspool_error error;
			struct unspool *session;
			if (unspool_new(&options.known, &session, &error) < 0)
				return printf("%s: %s\n", words[1], error.message), 1;
			unspool_free(session);
		}
	EOF
	build later "$(shared_flags)"
	./later
	run -1 ./later set
	assert_contains "$output" "set: "
}

@test "the header stands alone, and serves C++" {
	assert_equal "$(ls "$INSTALLED/include")" unspool.h
	printf '#include <unspool.h>\n#include <unspool.h>\n#include <cstdio>\n%s\n' \
		'int main() { std::puts(unspool_version()); }' >version.cc
	g++ -std=c++11 -pedantic -Wall -Wextra -Werror -I"$INSTALLED/include" -c version.cc
	# shellcheck disable=SC2046,SC2086
	"${CC:-cc}" ${CFLAGS:-} -o version version.o $(shared_flags)
	assert_equal "$(./version)" "$(pkg-config --modversion unspool)"
}

@test "the header, the version script, both libraries and the manual list the same functions" {
	declared >functions
	grep -qx unspool_next functions
	sed -n 's/^\t\t\([a-z_]*\);$/\1/p' "$ROOT/unwind/libunspool.map" | sort | diff functions -
	nm -D --defined-only "$INSTALLED/lib/libunspool.so" |
		awk '$2 != "A" { sub(/@@UNSPOOL_.*/, ""); print $3 }' | sort | diff functions -
	nm -g --defined-only "$INSTALLED/lib/libunspool.a" | awk 'NF == 3 { print $3 }' | sort | diff functions -
	sed -n 's/^\.It .* Fn \([a-z_]*\).*/\1/p' "$INSTALLED/share/man/man3/libunspool.3" | sort | diff functions -
}

@test "the manual describes each member of each struct" {
	python3 - "$INSTALLED/include/unspool.h" "$INSTALLED/share/man/man3/libunspool.3" <<-'EOF'
		import re, sys
		header, manual = (open(path).read() for path in sys.argv[1:])
		header = re.sub(r"\(\*(\w+)\)\([^)]*\)", r"\1", re.sub(r"(?s)/\*.*?\*/", "", header))
		structs = re.findall(r"^struct (\w+) \{(.*?)\};", header, re.S | re.M)
		declared = {(name, member) for name, body in structs for member in re.findall(r"(\w+)(?:\[\w+\])?[,;]", body)}
		described = {(name, member) for name, body in re.findall(r"\.Ss struct (\w+)(.*?)(?=\n\.S)", manual, re.S)
		             for members in re.findall(r"\.It Va (.*)", body) for member in members.split(" , ")}
		assert ("unspool_frame", "line") in declared and declared == described, declared ^ described
	EOF
}

@test "the manual's sums of lazy steps are those of the release's frames" {
	build leaves "$(shared_flags)"
	./leaves "$TESTDATA/released/events/dumps/trimmed.spool" |
		awk '{ sums[$1] += $2 } END { for (name in sums) print name, sums[name] }' | sort >sums
	jq -r '.frames[0].function // empty' "$TESTDATA/released/events/outputs/trimmed.jsonl" |
		sort | uniq -c | awk '{ print $2, $1 }' | diff - sums
	grep -q '^spin ' sums
}

@test "with threads or without, lazy or not, a copy of a stack has its registers and variables" {
	cat >ask.c <<-'EOF'
		#include <stdio.h>
		#include <stdlib.h>
		#include <unspool.h>
		int main(int count, char **words)
		{
			struct unspool_options options = {.size = sizeof(options), .threads = atoi(words[3]),
				.binaries = (const char *[]){words[2], NULL}, .flags = count > 4 ? UNSPOOL_LAZY_FRAMES : 0};
			const struct unspool_variable *variables;
			const struct unspool_register *registers;
			const struct unspool_frame *frames;
			const struct unspool_stack *stack;
			struct unspool_input *input;
			struct unspool_error error;
			struct unspool *session;
			if (unspool_new(&options, &session, &error) || unspool_open(session, words[1], &input, &error))
				return 1;
			while (unspool_next(input, &stack, &error) > 0) {
				const struct unspool_stack copy = *stack;
				for (int i = 0, n = unspool_frames(&copy, 0, copy.step_count, &frames, &error); i < n; i++)
					printf("%d %d\n", unspool_frame_registers(&copy, i, &registers, &error),
					       unspool_variables(&copy, i, &variables, &error));
			}
			unspool_close(input);
			unspool_free(session);
		}
	EOF
	build ask "$(shared_flags)"
	replay "$TESTDATA/chain/dump.spool" --binaries "$TESTDATA" --registers --vars
	jq -r '.frames[] | "\(.registers | length) \(.variables | length)"' stacks >lengths
	grep -q '^[1-9][0-9]* [1-9]' lengths
	for how in 1 3 '1 lazy' '3 lazy'; do
		# shellcheck disable=SC2086
		./ask "$TESTDATA/chain/dump.spool" "$TESTDATA" $how | diff lengths -
	done
}

@test "install stays under DESTDIR, and uninstall removes all of it" {
	local where=(DESTDIR="$PWD/a stage" PREFIX="$PWD/prefix" LIBDIR="$PWD/prefix/lib64")
	run_make "$ROOT" install-offline "${where[@]}"
	[[ ! -e prefix ]]
	grep -qxF "libdir=$PWD/prefix/lib64" "a stage$PWD/prefix/lib64/pkgconfig/unspool.pc"
	run_make "$ROOT" uninstall "${where[@]}"
	assert_equal "$(find "a stage" ! -type d)" ""
}
