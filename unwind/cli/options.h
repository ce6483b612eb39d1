/* The arguments and options that every command takes, and the values of those that several do. */
#ifndef UNWIND_CLI_OPTIONS_H
#define UNWIND_CLI_OPTIONS_H

#include "unwind/cli/files/inputs.h"

#include <argp.h>

#define ARGUMENT_LIMIT 12
#define LONGEST_COMPARED 128 /* bytes of a name, by edit_distance */

/* A command's argp children, which fill a struct inputs. The second has the options of views too.
 */
extern const struct argp_child inputs_children[], viewed_inputs_children[];

/* An option's decimal argument. Exits with a usage message unless it is from 0 to `most`. */
uint64_t option_number(struct argp_state *state, const char *option, const char *argument,
		       uint64_t most);

/* The index of the name that the argument is, case aside. Exits with `usage` if it is none. */
unsigned option_choice(struct argp_state *state, const char *const *names, size_t count,
		       const char *usage, const char *argument);

/* N, from 1 to 12, of a text such as "arg:N"; or 0 unless it starts with the word and a colon. */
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

/* Appends the names of all formats, or of those that take sums, as in "a, b or c". */
void add_format_names(struct buffer *out, bool for_sums);

#endif
