/* Values of options that several commands take. */
#ifndef UNWIND_CLI_OPTIONS_VALUES_H
#define UNWIND_CLI_OPTIONS_VALUES_H

#include "unwind/analysis/patterns.h"
#include "unwind/sinks/sink.h"

#include <argp.h>

#define ARGUMENT_LIMIT 12
#define LONGEST_COMPARED 128 /* bytes of a name, by edit_distance */

/* An option's decimal argument. Exits with a usage message unless it is from 0 to `most`. */
uint64_t option_number(struct argp_state *state, const char *option, const char *argument,
		       uint64_t most);

/* Adds a regular expression, or a name that looks like one. Returns an errno. */
error_t option_pattern(struct argp_state *state, const char *option, const char *text,
		       struct patterns *patterns);

/* N, from 1 to 12, of a text such as "arg:N"; or 0 if it doesn't start with the word and a colon.
 */
unsigned option_argument_number(struct argp_state *state, const char *word, const char *text);

/* How many letters must be added, removed or changed to turn one into the other, case aside. */
size_t edit_distance(const char *typed, const char *name);

/* The format that -f names. Exits with a usage message if there is none. */
const struct sink_format *option_format(struct argp_state *state, const char *name);

/*
 * The argp help_filter of a command whose -f takes any format, or only one that takes sums. It ends
 * that option's text with their names.
 */
char *help_with_formats(int key, const char *text, void *input);
char *help_with_sum_formats(int key, const char *text, void *input);

/* Appends the names of the formats that pass a test, as in "a, b or c". */
void add_format_names(struct buffer *out, bool (*wanted)(const struct sink_format *format));

static inline bool format_takes_sums(const struct sink_format *format)
{
	return !format->add;
}

#endif
