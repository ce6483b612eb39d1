# shellcheck shell=bash disable=SC2016
# What the tests of Python's frames share.

# assert_calls JSONL TRUTH: the samples are those that programs/calls.py printed, and are whole.
assert_calls() {
	(($(wc -l <"$2") >= 20))
	query "$1" '.[] | python_lines' | diff "$2" - || return
	assert_all "$1" true '.stop == "root"' || return
	# Each comes just before an evaluator, or its cold part, and has its pc.
	assert_all "$1" true '. as {$frames} | all(range($frames | length); $frames[.].runtime == null or
		(first($frames[.:][] | select(.runtime == null)) as $runner | $runner.pc == $frames[.].pc and
			($runner.function // "_PyEval_EvalFrameDefault" | startswith("_PyEval_EvalFrameDefault"))))'
}
