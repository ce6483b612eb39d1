/* The options and the tables that `top' and `diff' share. */
#ifndef UNWIND_CLI_SUPPORT_REPORT_H
#define UNWIND_CLI_SUPPORT_REPORT_H

#include "unwind/analysis/tally.h"
#include "unwind/cli/support/inputs.h"

/* All zeroes is one with the default options. */
struct report {
	struct inputs inputs;
	enum tally_by by;
	bool by_total, json, has_limit;
	size_t limit; /* on the rows of a table */
	const char *output_path;

	struct output output;
	bool color;
	size_t width; /* of the terminal, or 0 */
	struct buffer out, scratch;
	size_t name_width, module_width; /* of the table being written */
};

/* As inputs_children and inputs_attach. */
extern const struct argp_child report_children[];
void report_attach(struct argp_state *state, struct report *report, size_t wanted);

/* Opens the output, and settles the options that depend on it. */
int report_open(struct report *report, const char *format, bool needs_lines,
		struct unspool_error *error);
int report_load(struct report *report, const char *path, struct profile *profile,
		struct unspool_error *error);
/* Writes what is in `out`, and puts the file in its place. */
int report_commit(struct report *report, struct unspool_error *error);
/* As inputs_finish. */
int report_finish(struct report *report, int status, const struct unspool_error *error);

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Orders rows whose figures are the same. */
int report_compare_names(const struct tally_row *a, const struct tally_row *b);

/* Appends, unescaped, what a table calls the row. */
void report_add_name(struct buffer *out, const struct tally_row *row);

/* Starts or ends a style, given as the parameters of an SGR sequence, if there is colour. */
void report_style(struct report *report, const char *style);

/* Appends a line such as "cpu: 120 samples". The side is "" or a word for one of two recordings. */
void report_add_heading(struct report *report, const struct tally *tally, uint32_t event,
			const char *side);

/*
 * The last columns of a table name its rows. Measure each row, then add the titles, which end the
 * heading's line, and then each row's names, which end its line. `used` is the width before them.
 */
void report_measure(struct report *report, const struct tally_row *row);
void report_add_titles(struct report *report, size_t used);
void report_add_names(struct report *report, const struct tally_row *row);
/* Ends a table that has `count` rows before the limit. */
void report_end_table(struct report *report, size_t count);

/* These append members of a JSON object, with no comma before or after them. */
void report_add_json_event(struct report *report, const struct profile_event *event);
void report_add_json_sums(struct report *report, const struct tally *tally);
void report_add_json_names(struct report *report, const struct tally_row *row);
void report_add_json_amount(struct report *report, struct tally_amount amount, uint64_t sum);

#endif
