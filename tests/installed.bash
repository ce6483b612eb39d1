# shellcheck shell=bash
# What the tests of installed copies share.

# run_make FOLDER ARGUMENT...: apart from the make that runs the tests, but with its CC and CFLAGS.
run_make() {
	env -u MAKEFLAGS -u MAKELEVEL -u DESTDIR -u LIBDIR make -s -C "$@"
}

# extract_examples <PAGE: writes each listing to the file that its first line names.
extract_examples() {
	sed 's/\\e/\\/g' | awk '
		/^\.Ed/ { file = "" }
		/^\/\* [a-z]+\.[ch] \*\/$/ { file = $2 }
		file { print >file }'
}

# assert_own_stack LINE: what the examples print for a sample that they took of themselves.
assert_own_stack() {
	[[ $1 =~ ^$MAIN\;sample_self(\.[a-z0-9.]+)?\ root$ ]] || fail "wrong stack: $1"
}
