#include "unwind/cli/tables/choose.h"

#include "unwind/cli/files/inputs.h"

#include <ctype.h>

#define SUGGESTIONS 3
#define LONGEST_COMPARED 128

size_t edit_distance(const char *typed, const char *name)
{
	size_t row[LONGEST_COMPARED + 1], size = strnlen(name, LONGEST_COMPARED);

	for (size_t i = 0; i <= size; i++)
		row[i] = i;
	for (; *typed; typed++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= size; i++) {
			size_t changed = diagonal + (tolower((unsigned char)*typed) !=
						     tolower((unsigned char)name[i - 1]));

			diagonal = row[i];
			row[i] = MIN(changed, MIN(row[i - 1], row[i]) + 1);
		}
	}
	return row[size];
}

/* The size of a name without its parameter list and what follows that, such as "const". */
static size_t bare_size(const char *name)
{
	const char *end = strrchr(name, ')');
	size_t open = 0;

	/* As in "(anonymous namespace)::run" and Go's "main.(*Server).run". */
	if (end && (end[1] == ':' || end[1] == '.'))
		end = NULL;
	for (size_t i = end ? (size_t)(end - name) : 0; i > 0; i--) {
		open += (name[i] == ')') - (name[i] == '(');
		if (!open)
			return i;
	}
	return strlen(name);
}

static bool is_exact(const char *name, const void *wanted)
{
	return strcmp(name, wanted) == 0;
}

static bool is_bare(const char *name, const void *wanted)
{
	return starts_with(name, wanted) && bare_size(name) == strlen(wanted);
}

static bool is_match(const char *name, const void *pattern)
{
	return regexec(pattern, name, 0, NULL, 0) == 0;
}

static bool choose(struct tally *tally, bool (*fits)(const char *, const void *),
		   const void *wanted)
{
	bool any = false;

	vector_for_each (row, &tally->rows) {
		row->chosen = fits(row->name, wanted);
		any |= row->chosen;
	}
	return any;
}

/* The edits between what was typed and a name, with or without the name's scope. */
static size_t distance_to(const char *typed, const char *name)
{
	char bare[LONGEST_COMPARED + 1];
	size_t size = bare_size(name), kept = MIN(size, LONGEST_COMPARED);

	memcpy(bare, name + size - kept, kept);
	bare[kept] = '\0';

	const char *colon = strrchr(bare, ':');
	size_t whole = edit_distance(typed, bare);
	size_t last = colon ? edit_distance(typed, colon + 1) : whole;

	return strcasestr(name, typed) ? 1 : MIN(whole, last);
}

static int fail_with_near(const struct tally *tally, const char *typed, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer near = {0};
	size_t least = strlen(typed) / 3 + 1, count = 0;

	vector_for_each (row, &tally->rows) {
		size_t edits = distance_to(typed, row->name);

		if (edits < least) {
			least = edits;
			near.size = count = 0;
		}
		if (edits == least && count < SUGGESTIONS)
			buffer_printf(&near, "%s'%.200s'", count++ ? " or " : "", row->name);
	}
	if (!buffer_text(&near))
		return fail_memory(error);
	if (count)
		return fail(error, "no sampled function matches '%s'; did you mean %s?", typed,
			    buffer_text(&near));
	return fail(error, "no sampled function matches '%s'; `unspool top -n 0' lists them all",
		    typed);
}

int choose_functions(struct tally *tally, const char *name, struct unspool_error *error)
{
	regex_t pattern;
	bool found = choose(tally, is_exact, name) || choose(tally, is_bare, name);

	if (!found && regcomp(&pattern, name, REG_EXTENDED | REG_NOSUB) == 0) {
		found = choose(tally, is_match, &pattern);
		regfree(&pattern);
	}
	return found ? 0 : fail_with_near(tally, name, error);
}
