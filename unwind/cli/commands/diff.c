#include "unwind/analysis/comparison.h"
#include "unwind/analysis/matching.h"
#include "unwind/cli/commands/commands.h"
#include "unwind/cli/files/outputs.h"
#include "unwind/cli/tables/gate.h"
#include "unwind/cli/tables/report.h"

#include <math.h>

#define GROWTHS_SHOWN 10

enum {
	OPTION_THRESHOLD = 0x280,
	OPTION_ABSOLUTE,
	OPTION_BEFORE,
};

struct diff_command {
	struct report report;
	const struct sink_format *format; /* or NULL for tables, in text or JSON */
	const char *format_name;
	const char *threshold_text; /* or NULL */
	double threshold;
	bool is_absolute;
	VECTOR(const char *) befores; /* from --before */

	struct comparison comparison;
	size_t growth_count;   /* past the threshold */
	struct buffer growths; /* a message for each of the first, with its NUL */
};

static const char *const side_names[SIDES] = {"before", "after"};

static const struct argp_option options[] = {
	{"format", 'f', "FORMAT", 0, "text (the default), json, folded or html", 0},
	{"threshold", OPTION_THRESHOLD, "PERCENT", 0,
	 "Exit with 1 if any share grew by more percentage points than this; with --absolute, with "
	 "4 if an amount grew by more percent",
	 0},
	{"absolute", OPTION_ABSOLUTE, NULL, 0,
	 "Compare amounts, not shares; a side may be a folder of runs, or folded stacks", 0},
	{"before", OPTION_BEFORE, "RUN", 0,
	 "With --absolute, one of several runs before; all other inputs are then runs after", 0},
	{0},
};

static bool is_format(const char *name)
{
	const struct sink_format *format = sink_format_named(name);

	return strcasecmp(name, "text") == 0 || strcasecmp(name, "json") == 0 ||
	       (format && format->compares);
}

static double option_percent(struct argp_state *state, const char *text, double most)
{
	char *end;
	double value = strtod(text, &end);
	const char *rest = end + strspn(end, " ");

	if (end == text || rest[*rest == '%'] || !(value >= 0 && value <= most))
		argp_error(state, "--threshold takes 0 to %g percent, as in 5 or 0.5%%, not '%s'",
			   most, text);
	return value;
}

static error_t settle_options(struct diff_command *command, struct argp_state *state)
{
	const struct report *report = &command->report;
	typeof(command->report.inputs.paths) *paths = &command->report.inputs.paths;
	size_t count = command->befores.count;

	if (command->threshold_text)
		command->threshold = option_percent(state, command->threshold_text,
						    command->is_absolute ? 100000 : 100);
	if (report->order != TALLY_SELF_FIRST && report->order != TALLY_TOTAL_FIRST)
		argp_error(state, "--sort takes self or total here");
	if (count && !command->is_absolute)
		argp_error(state, "--before needs --absolute");
	if (command->is_absolute && report->by != TALLY_BY_FUNCTION)
		argp_error(state, "--absolute goes by function; leave out --by");
	if (!count && paths->count != SIDES)
		argp_error(state, "give two inputs%s",
			   command->is_absolute ? ", which may be folders of runs; or name each "
						  "run before with --before"
						: "");
	if (!count)
		return 0;
	if (!vector_reserve(paths, paths->count + count))
		return ENOMEM;
	memmove(paths->items + count, paths->items, paths->count * sizeof(*paths->items));
	memcpy(paths->items, command->befores.items, count * sizeof(*paths->items));
	paths->count += count;
	return 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct diff_command *command = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		report_attach(state, &command->report, 0);
		return 0;
	case 'f':
		command->format_name = argument;
		if (!is_format(argument))
			argp_error(state, "unknown format '%s'; use %s", argument, options[0].doc);
		return 0;
	case OPTION_THRESHOLD:
		command->threshold_text = argument;
		return 0;
	case OPTION_ABSOLUTE:
		command->is_absolute = true;
		return 0;
	case OPTION_BEFORE:
		return vector_push(&command->befores, argument) ? 0 : ENOMEM;
	case ARGP_KEY_END:
		return settle_options(command, state);
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "BEFORE AFTER",
	.doc = "Show what grew and what shrank between two recordings, as shares of each."
	       "\vExamples:\n"
	       "  unspool diff old.spool new.spool\n"
	       "  unspool diff old.spool new.spool -o change.html\n"
	       "  unspool diff old.spool new.spool --threshold 5%\n"
	       "  unspool diff --absolute old-runs/ new-runs/ --threshold 10%",
	.children = report_children,
};

static int guess_format(struct diff_command *command, struct unspool_error *error)
{
	const char *path = command->report.output_path ?: "", *dot = strrchr(path, '.');
	const struct sink_format *suggested = sink_format_of_path(path);

	if (command->report.is_json || suggested == &jsonl_format)
		command->format_name = "json";
	else if (dot && is_format(dot + 1))
		command->format_name = dot + 1;
	else
		command->format_name = suggested ? suggested->name : "text";
	if (!is_format(command->format_name))
		return fail_usage(error, "diff writes no %s; use -f with %s", command->format_name,
				  options[0].doc);
	TRY(refuse_foreign_extension(path, error));
	return 0;
}

static int open_report(struct diff_command *command, struct unspool_error *error)
{
	struct report *report = &command->report;

	if (!command->format_name)
		TRY(guess_format(command, error));

	const struct sink_format *format = sink_format_named(command->format_name);

	report->is_json = strcasecmp(command->format_name, "json") == 0;
	command->format = format && format->compares ? format : NULL;
	command->comparison.by_total = report->order == TALLY_TOTAL_FIRST;
	if (command->is_absolute && command->format)
		return fail_usage(error, "--absolute writes text or json; for %s, leave it out",
				  format->name);
	return report_open(report, format ? format->name : "json",
			   command->format && format->shows_lines, error);
}

static void add_event_names(struct buffer *out, const struct profile *profile)
{
	vector_for_each (event, &profile->events)
		buffer_printf(out, "%s'%s'", out->size ? ", " : "", event->name);
}

static int fail_without_common_event(const struct diff_command *command,
				     struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer before = {0}, after = {0};
	const char *const *paths = command->report.inputs.paths.items;

	add_event_names(&before, &command->comparison.profiles[BEFORE]);
	add_event_names(&after, &command->comparison.profiles[AFTER]);
	if (!buffer_text(&before) || !buffer_text(&after))
		return fail_memory(error);
	return fail(error, "no event in common, so record both alike: %s has %s, and %s has %s",
		    paths[BEFORE], buffer_text(&before), paths[AFTER], buffer_text(&after));
}

static int check_events(const struct diff_command *command, struct unspool_error *error)
{
	size_t common = 0;

	for (int side = 0; side < SIDES; side++) {
		const struct profile *own = &command->comparison.profiles[side];

		vector_for_each (event, &own->events) {
			if (match_event(&command->comparison.profiles[!side], own, event) >= 0)
				common++;
			else
				say("only %s has the event '%s'",
				    command->report.inputs.paths.items[side], event->name);
		}
	}
	return common ? 0 : fail_without_common_event(command, error);
}

static int load(struct diff_command *command, struct unspool_error *error)
{
	struct report *report = &command->report;

	report->inputs.before_count = 1;
	for (int side = 0; side < SIDES; side++) {
		const char *path = report->inputs.paths.items[side];

		TRY(report_load(report, path, &command->comparison.profiles[side], error));
		if (!command->comparison.profiles[side].entries.count)
			return fail(error, "%s has no samples%s, so there is nothing to compare",
				    path,
				    report->inputs.filter.is_set ? " that pass the filters" : "");
	}
	TRY(check_events(command, error));
	return comparison_prepare(&command->comparison, report->by, error);
}

static bool is_past_threshold(const struct diff_command *command, double points)
{
	return command->threshold_text && points > command->threshold + SHARE_ROUNDING;
}

static void note_growths(struct diff_command *command, uint32_t event)
{
	struct buffer *out = &command->growths;

	vector_for_each (change, &command->comparison.changes) {
		bool is_self = is_past_threshold(command, change->self);
		const struct tally_amount *amounts = change->amounts;

		if ((!is_self && !is_past_threshold(command, change->total)) ||
		    command->growth_count++ >= GROWTHS_SHOWN)
			continue;
		report_add_name(out, change->row);
		buffer_printf(out, " grew by %.2f points of %s: %s %.2f%% to %.2f%%",
			      is_self ? change->self : change->total,
			      command->comparison.profiles[AFTER].events.items[event].name,
			      is_self ? "self" : "total",
			      percent(is_self ? amounts[BEFORE].self : amounts[BEFORE].total,
				      command->comparison.tallies[BEFORE].sum),
			      percent(is_self ? amounts[AFTER].self : amounts[AFTER].total,
				      command->comparison.tallies[AFTER].sum));
		buffer_add_char(out, '\0');
	}
}

static void say_growths(const struct diff_command *command)
{
	const char *messages = (const char *)command->growths.data;

	for (size_t at = 0; at < command->growths.size; at += strlen(messages + at) + 1)
		say("%s", messages + at);
	say("%zu past the threshold of %g point%s", command->growth_count, command->threshold,
	    command->threshold == 1 ? "" : "s");
}

static void add_shares(struct diff_command *command, double points, uint64_t before, uint64_t after)
{
	struct report *report = &command->report;

	report_style(report, points > 0 ? "31" : points < 0 ? "34" : "2");
	buffer_printf(&report->out, points == 0 ? "%6.1f" : "%+6.1f", points);
	report_style(report, "");
	buffer_printf(&report->out, " %5.1f%% %5.1f%%  ",
		      percent(before, command->comparison.tallies[BEFORE].sum),
		      percent(after, command->comparison.tallies[AFTER].sum));
}

static int direction_of(const struct change *change)
{
	return COMPARE(change->first, 0) ?: COMPARE(change->second, 0);
}

/* Returns how many changes go in that direction. */
static size_t add_rows(struct diff_command *command, int direction)
{
	static const char titles[] = "  self before  after   total before  after  ";
	struct report *report = &command->report;
	size_t count = 0, shown = 0;

	vector_for_each (change, &command->comparison.changes)
		if (direction_of(change) == direction && count++ < report->limit)
			report_measure(report, change->row);
	if (!count)
		return 0;
	buffer_add_text(&report->out, direction > 0 ? "\nGrew:\n" : "\nShrank:\n");
	report_style(report, "4");
	buffer_add_text(&report->out, titles);
	report_add_titles(report, strlen(titles));
	vector_for_each (change, &command->comparison.changes) {
		const struct tally_amount *amounts = change->amounts;

		if (direction_of(change) != direction || shown++ >= report->limit)
			continue;
		add_shares(command, change->self, amounts[BEFORE].self, amounts[AFTER].self);
		add_shares(command, change->total, amounts[BEFORE].total, amounts[AFTER].total);
		report_add_names(report, change->row);
	}
	report_end_table(report, count);
	return count;
}

static void add_tables(struct diff_command *command, uint32_t event)
{
	if (event)
		buffer_add_char(&command->report.out, '\n');
	for (int side = 0; side < SIDES; side++)
		report_add_heading(&command->report, &command->comparison.tallies[side], event,
				   side_names[side]);

	size_t grown = add_rows(command, 1), shrunk = add_rows(command, -1);

	if (!grown && !shrunk)
		buffer_add_text(&command->report.out, "No share changed.\n");
}

static void add_json_change(struct diff_command *command, const struct change *change)
{
	struct report *report = &command->report;

	report_open_json_line(report);
	report_add_json_names(report, change->row);
	json_real(&report->json, "self_change", change->self);
	json_real(&report->json, "total_change", change->total);
	for (int side = 0; side < SIDES; side++) {
		json_open(&report->json, side_names[side], '{');
		report_add_json_amount(report, change->amounts[side],
				       command->comparison.tallies[side].sum);
		json_close(&report->json, '}');
	}
	json_close(&report->json, '}');
}

static void add_json(struct diff_command *command, uint32_t event)
{
	struct report *report = &command->report;

	report_open_json_line(report);
	report_add_json_event(report, &command->comparison.profiles[AFTER].events.items[event]);
	for (int side = 0; side < SIDES; side++) {
		json_open(&report->json, side_names[side], '{');
		report_add_json_sums(report, &command->comparison.tallies[side]);
		json_close(&report->json, '}');
	}
	json_open(&report->json, "rows", '[');
	for (size_t i = 0; i < MIN(command->comparison.changes.count, report->limit); i++)
		add_json_change(command, &command->comparison.changes.items[i]);
	json_close(&report->json, ']');
	json_close(&report->json, '}');
}

static int write_stacks(struct diff_command *command, struct unspool_error *error)
{
	const struct sums sums = {.profile = &command->comparison.profiles[AFTER],
				  .before = &command->comparison.profiles[BEFORE]};
	CLEANUP(sink_free) struct sink sink = {.format = command->format};

	sink_direct(&sink, &command->report.output);
	return sink_write_sums(&sink, &sums, error);
}

static int run(struct diff_command *command, struct unspool_error *error)
{
	TRY(open_report(command, error));
	if (command->is_absolute)
		return gate_run(&command->report, command->befores.count ?: 1,
				command->threshold_text ? command->threshold : INFINITY, error);
	TRY(load(command, error));
	for (uint32_t event = 0; event < command->comparison.profiles[AFTER].events.count;
	     event++) {
		TRY(comparison_count(&command->comparison, event, error));
		note_growths(command, event);
		if (!command->format)
			(command->report.is_json ? add_json : add_tables)(command, event);
	}
	if (command->growths.failed)
		return fail_memory(error);
	if (command->format)
		TRY(write_stacks(command, error));
	return report_commit(&command->report, error);
}

int command_diff(int argc, char **argv)
{
	struct diff_command command = {0};
	struct unspool_error error;
	int status = argp_parse(&argp, argc, argv, 0, NULL, &command) ? fail_memory(&error)
								      : run(&command, &error);
	bool has_regressed = command.is_absolute && status > 0;

	status = report_finish(&command.report, status, &error);
	if (has_regressed && status == EXIT_SUCCESS)
		status = EXIT_REGRESSED;
	if (command.growth_count && !command.growths.failed) {
		say_growths(&command);
		status = EXIT_DIFFERENT;
	}
	comparison_free(&command.comparison);
	buffer_free(&command.growths);
	free(command.befores.items);
	return status;
}
