# shellcheck shell=bash
# What the tests of the frames of Ruby, PHP and Perl share.

# own_view JSONL: each sample as programs/calls.* print it. They print before the call that is
# recorded, and Ruby 4 has "<compiled>" for code that its backtraces name after its caller.
own_view() {
	query "$1" '.[] | runtime_lines' | sed -E 's/;(ppid@[^;]*|posix_getppid)$//' | without_evals
}

without_evals() {
	sed -E 's/;[^;@]*@(made-[0-9]+\.rb:[0-9]+;made_)/;eval@\1/'
}

# assert_own_view JSONL TRUTH
assert_own_view() {
	(($(wc -l <"$2") >= 20))
	diff <(without_evals <"$2") <(own_view "$1") || return
	assert_all "$1" true '.stop == "root"'
}
