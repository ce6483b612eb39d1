#!/usr/bin/env bats
# The sources and the manual keep to what the documents say of them.
# shellcheck disable=SC2016

load ../helpers
load ../manual

# assert_includes FOLDER ALLOWED: ALLOWED matches the start of each project header.
assert_includes() {
	local includes
	includes=$(cd "$ROOT" && grep -rnE --include='*.[ch]' '^#\s*include "' "$1")
	assert_equal "$(grep -vE "include \"($2)" <<<"$includes")" ""
}

# inclusions FOLDER...: a line of "FILE HEADER" for each.
inclusions() {
	(cd "$ROOT" && grep -rE --include='*.[ch]' '^#\s*include "' "$@") | sed 's/:.*"\(.*\)".*/ \1/'
}

# assert_layers FOLDER LAYER...: from the lowest up. A file includes only its own layer and lower
# ones. "." is the loose files, and "x/*" each folder in x, which must not include one another.
assert_layers() {
	assert_equal "$(inclusions "$1" | awk -v top="$1" -v layers="${*:2}" '
		function place(path,    parts, count) {
			count = split(path, parts, "/")
			plugin = count > 3 && (parts[2] "/*") in rank ? parts[2] "/" parts[3] : ""
			return rank[plugin ? parts[2] "/*" : count > 2 ? parts[2] : "."]
		}
		BEGIN { for (i = split(layers, names); i; i--) rank[names[i]] = i }
		index($2, top "/") == 1 {
			from = place($1); own = plugin; to = place($2)
			if (!from || !to || to > from || (to == from && plugin != own)) print
		}')" ""
}

@test "the programs include only what they share" {
	assert_includes bpf 'bpf/|formats/runtimes/recipe\.h'
	assert_includes capture 'capture/|bpf/|formats/(base|machine|elf|recording|runtimes|spool)/'
	assert_includes formats 'formats/'
	assert_includes unwind 'formats/|unwind/'
	local folder
	for folder in profile sinks analysis cli; do
		assert_includes unwind/$folder 'formats/|unwind/(profile/|sinks/|analysis/|cli/|unspool\.h)'
	done
}

@test "no folder includes a higher one" {
	assert_layers formats . base machine elf recording runtimes 'runtimes/*' spool in 'in/*'
	assert_layers capture . arch code system output embed runtimes triggers probes sources 'sources/*' \
		'runtimes/*' sequence targets cli
	assert_layers unwind . arch runtimes symbols rules modules space walk engines stack variables 'arch/*' \
		'runtimes/*' pack api profile sinks analysis cli
}

@test "no files include each other in a circle" {
	inclusions bpf capture formats unwind | sed -E 's/\.[ch]( |$)/\1/g' | tsort >/dev/null
}

@test "no top folder has more than a dozen loose files" {
	local folder
	for folder in capture formats unwind; do
		(($(find "$ROOT/$folder" -maxdepth 1 -type f | wc -l) <= 12))
	done
}

# bats test_tags=slow
@test "every source file that the documents name is there" {
	local path missing=
	cd "$ROOT"
	while read -r path; do
		[[ -e $path ]] || missing+=" $path"
	done < <(grep -ohE '`(bpf|capture|formats|unwind|tests|testdata)/[a-z0-9_./-]*`' README.md docs/*.md | tr -d '`')
	assert_equal "$missing" ""
}

@test "the manual covers every command and option of unspool" {
	local commands command status=0
	commands=$("$UNSPOOL" --help | sed -n 's/^  \([a-z]\+\)  \+.*/\1/p')
	assert_contains "$commands" unwind
	for command in $commands; do
		grep -q "Xr unspool-$command 1 Ta" "$ROOT/man/unspool.1" || fail "$command is not listed" || status=1
		SHARED_PAGES="unspool.1 $(sed -n 's/^[.]Xr \(unspool-\(top\|pack\)\) 1.*/\1.1/p' "$ROOT/man/unspool-$command.1")" \
			assert_documented "unspool-$command.1" "$UNSPOOL" "$command" || status=1
	done
	return $status
}
