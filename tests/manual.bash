# shellcheck shell=bash

# assert_documented PAGE COMMAND...: each option in the command's help is in that page, or one of $SHARED_PAGES.
assert_documented() {
	local page=$ROOT/man/$1 options option shared missing=
	read -ra shared <<<"${SHARED_PAGES:-}"
	options=$("${@:2}" --help | grep -oE '^ {2,6}(-[a-zA-Z?], )?--[a-z-]+' | tr -d ,)
	assert_contains "$options" --help || return
	for option in ${options//-\?/}; do
		[[ $option == --help || $option == --usage ]] ||
			grep -qE "^\..*\bFl ${option#-}( |$)" "$page" "${shared[@]/#/$ROOT/man/}" || missing+=" $option"
	done
	[[ -z $missing ]] || fail "$1 lacks options of ${*:2}:$missing"
}
