#include "formats/out/html.h"
#include "unwind/analysis/matching.h"
#include "unwind/cli/support/report.h"

#include <math.h>

/* Shares that are equal as fractions may differ by this much as doubles. */
#define ROUNDING 1e-9
#define GROWTHS_SHOWN 10

enum {
	OPTION_THRESHOLD = 0x280,
};

enum {
	BEFORE,
	AFTER,
	SIDES
};

enum diff_format {
	DIFF_TEXT,
	DIFF_JSON,
	DIFF_FOLDED,
	DIFF_HTML,
	DIFF_FORMATS
};

struct change {
	const struct tally_row *row;
	struct tally_amount amounts[SIDES];
	double self, total;   /* growth, in percentage points */
	double first, second; /* those two in the order to sort by */
};

struct diff_command {
	struct report report;
	enum diff_format format;
	bool has_format, has_threshold;
	double threshold;

	struct profile profiles[SIDES];
	struct tally tallies[SIDES];
	VECTOR(struct change) changes; /* of one event */
	size_t growth_count;	       /* past the threshold */
	struct buffer growths;	       /* a message for each of the first, with its NUL */
};

static const char *const format_names[DIFF_FORMATS] = {"text", "json", "folded", "html"};
static const char *const side_names[SIDES] = {"before", "after"};

static const struct argp_option options[] = {
	{"format", 'f', "FORMAT", 0, "text (the default), json, folded or html", 0},
	{"threshold", OPTION_THRESHOLD, "PERCENT", 0,
	 "Exit with 1 if any share grew by more percentage points than this", 0},
	{0},
};

/* DIFF_FORMATS if there is none. */
static enum diff_format format_named(const char *name)
{
	enum diff_format format = DIFF_TEXT;

	while (format < DIFF_FORMATS && strcasecmp(name, format_names[format]) != 0)
		format++;
	return format;
}

static double option_percent(struct argp_state *state, const char *text)
{
	char *end;
	double value = strtod(text, &end);
	const char *rest = end + strspn(end, " ");

	if (end == text || rest[*rest == '%'] || !(value >= 0 && value <= 100))
		argp_error(state, "--threshold takes 0 to 100 percent, as in 5 or 0.5%%, not '%s'",
			   text);
	return value;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct diff_command *command = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		report_attach(state, &command->report, SIDES);
		return 0;
	case 'f':
		command->format = format_named(argument);
		command->has_format = true;
		if (command->format == DIFF_FORMATS)
			argp_error(state, "unknown format '%s'; use %s", argument, options[0].doc);
		return 0;
	case OPTION_THRESHOLD:
		command->threshold = option_percent(state, argument);
		command->has_threshold = true;
		return 0;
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
	       "  unspool diff old.spool new.spool --threshold 5%",
	.children = report_children,
};

static int settle_format(struct diff_command *command, struct unspool_error *error)
{
	const char *path = command->report.output_path ?: "", *dot = strrchr(path, '.');
	const struct sink_format *suggested = sink_format_of_path(path);

	if (!command->has_format) {
		command->format = format_named(dot ? dot + 1 : "");
		if (command->format == DIFF_FORMATS && suggested)
			command->format = format_named(suggested->name);
		if (command->report.json || suggested == &jsonl_format)
			command->format = DIFF_JSON;
		if (command->format == DIFF_FORMATS && suggested)
			return fail_usage(error, "diff writes no %s; use -f with %s",
					  suggested->name, options[0].doc);
		if (command->format == DIFF_FORMATS)
			command->format = DIFF_TEXT;
		TRY(refuse_foreign_extension(path, error));
		if (suggested == &jsonl_format && strcasecmp(dot ?: "", ".json") != 0)
			warn_of_extension(path, "json");
	}
	command->report.json = command->format == DIFF_JSON;
	return 0;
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

	add_event_names(&before, &command->profiles[BEFORE]);
	add_event_names(&after, &command->profiles[AFTER]);
	if (!buffer_text(&before) || !buffer_text(&after))
		return fail_memory(error);
	return fail(error, "no event in common, so record both alike: %s has %s, and %s has %s",
		    paths[BEFORE], buffer_text(&before), paths[AFTER], buffer_text(&after));
}

static int check_events(const struct diff_command *command, struct unspool_error *error)
{
	size_t common = 0;

	for (int side = 0; side < SIDES; side++) {
		const struct profile *own = &command->profiles[side];

		vector_for_each (event, &own->events) {
			if (align_find_event(&command->profiles[!side], own, event) >= 0)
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

	for (int side = 0; side < SIDES; side++) {
		const char *path = report->inputs.paths.items[side];

		TRY(report_load(report, path, &command->profiles[side], error));
		if (!command->profiles[side].entries.count)
			return fail(error, "%s has no samples%s, so there is nothing to compare",
				    path,
				    report->inputs.filter.is_set ? " that pass the filters" : "");
	}
	TRY(check_events(command, error));
	TRY(align_profiles(&command->profiles[BEFORE], &command->profiles[AFTER], error));
	for (int side = 0; side < SIDES; side++)
		TRY(tally_init(&command->tallies[side], &command->profiles[side], report->by,
			       error));
	return 0;
}

static double growth(const struct diff_command *command, uint64_t before, uint64_t after)
{
	double points = percent(after, command->tallies[AFTER].sum) -
			percent(before, command->tallies[BEFORE].sum);

	return fabs(points) < ROUNDING ? 0 : points;
}

/* Either row may be NULL. */
static bool add_change(struct diff_command *command, const struct tally_row *before,
		       const struct tally_row *after)
{
	struct change change = {.row = after ?: before};
	struct tally_amount *amounts = change.amounts;

	if (before)
		amounts[BEFORE] = before->amount;
	if (after)
		amounts[AFTER] = after->amount;
	change.self = growth(command, amounts[BEFORE].self, amounts[AFTER].self);
	change.total = growth(command, amounts[BEFORE].total, amounts[AFTER].total);
	change.first = command->report.by_total ? change.total : change.self;
	change.second = command->report.by_total ? change.self : change.total;
	return !(amounts[BEFORE].total || amounts[AFTER].total) ||
	       vector_push(&command->changes, change);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(fabs(b->first), fabs(a->first)) ?: COMPARE(fabs(b->second), fabs(a->second)) ?: report_compare_names(a->row, b->row);
}

static int find_changes(struct diff_command *command, uint32_t event, struct unspool_error *error)
{
	struct tally *before = &command->tallies[BEFORE], *after = &command->tallies[AFTER];

	tally_count(before, event);
	tally_count(after, event);
	command->changes.count = 0;
	vector_for_each (row, &after->rows)
		if (!add_change(command, tally_find(before, row->key), row))
			return fail_memory(error);
	vector_for_each (row, &before->rows)
		if (!tally_find(after, row->key) && !add_change(command, row, NULL))
			return fail_memory(error);
	vector_sort(&command->changes, compare_changes);
	return 0;
}

static bool is_past_threshold(const struct diff_command *command, double points)
{
	return command->has_threshold && points > command->threshold + ROUNDING;
}

static void note_growths(struct diff_command *command, uint32_t event)
{
	struct buffer *out = &command->growths;

	vector_for_each (change, &command->changes) {
		bool is_self = is_past_threshold(command, change->self);
		const struct tally_amount *amounts = change->amounts;

		if ((!is_self && !is_past_threshold(command, change->total)) ||
		    command->growth_count++ >= GROWTHS_SHOWN)
			continue;
		report_add_name(out, change->row);
		buffer_printf(out, " grew by %.2f points of %s: %s %.2f%% to %.2f%%",
			      is_self ? change->self : change->total,
			      command->profiles[AFTER].events.items[event].name,
			      is_self ? "self" : "total",
			      percent(is_self ? amounts[BEFORE].self : amounts[BEFORE].total,
				      command->tallies[BEFORE].sum),
			      percent(is_self ? amounts[AFTER].self : amounts[AFTER].total,
				      command->tallies[AFTER].sum));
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
		      percent(before, command->tallies[BEFORE].sum),
		      percent(after, command->tallies[AFTER].sum));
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

	vector_for_each (change, &command->changes)
		if (direction_of(change) == direction && count++ < report->limit)
			report_measure(report, change->row);
	if (!count)
		return 0;
	buffer_add_text(&report->out, direction > 0 ? "\nGrew:\n" : "\nShrank:\n");
	report_style(report, "4");
	buffer_add_text(&report->out, titles);
	report_add_titles(report, strlen(titles));
	vector_for_each (change, &command->changes) {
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
		report_add_heading(&command->report, &command->tallies[side], event,
				   side_names[side]);

	size_t grown = add_rows(command, 1), shrunk = add_rows(command, -1);

	if (!grown && !shrunk)
		buffer_add_text(&command->report.out, "No share changed.\n");
}

static void add_json_change(struct diff_command *command, const struct change *change)
{
	struct report *report = &command->report;

	report_add_json_names(report, change->row);
	buffer_printf(&report->out, ",\"self_change\":%.6g,\"total_change\":%.6g", change->self,
		      change->total);
	for (int side = 0; side < SIDES; side++) {
		buffer_printf(&report->out, ",\"%s\":{", side_names[side]);
		report_add_json_amount(report, change->amounts[side], command->tallies[side].sum);
		buffer_add_char(&report->out, '}');
	}
}

static void add_json(struct diff_command *command, uint32_t event)
{
	struct report *report = &command->report;
	const struct profile *after = &command->profiles[AFTER];

	buffer_add_text(&report->out, event ? ",\n{" : "{\"events\":[\n{");
	report_add_json_event(report, &after->events.items[event]);
	for (int side = 0; side < SIDES; side++) {
		buffer_printf(&report->out, ",\"%s\":{", side_names[side]);
		report_add_json_sums(report, &command->tallies[side]);
		buffer_add_char(&report->out, '}');
	}
	buffer_add_text(&report->out, ",\"rows\":[");
	for (size_t i = 0; i < MIN(command->changes.count, report->limit); i++) {
		buffer_add_text(&report->out, i ? ",\n{" : "\n{");
		add_json_change(command, &command->changes.items[i]);
		buffer_add_char(&report->out, '}');
	}
	buffer_add_text(&report->out, event + 1 < after->events.count ? "]}" : "]}]}\n");
}

static int write_stacks(struct diff_command *command, struct unspool_error *error)
{
	const struct output *output = &command->report.output;
	CLEANUP(sink_free) struct sink sink = {.fd = output->fd, .name = output->name};

	if (command->format == DIFF_HTML)
		return html_write_diff(&sink, &command->profiles[BEFORE], &command->profiles[AFTER],
				       error);
	TRY(folded_write_diff(&sink, &command->profiles[BEFORE], &command->profiles[AFTER], error));
	return sink_flush(&sink, error);
}

static int run(struct diff_command *command, struct unspool_error *error)
{
	TRY(settle_format(command, error));
	TRY(report_open(&command->report, format_names[command->format],
			command->format == DIFF_HTML, error));
	TRY(load(command, error));
	for (uint32_t event = 0; event < command->profiles[AFTER].events.count; event++) {
		TRY(find_changes(command, event, error));
		note_growths(command, event);
		if (command->format == DIFF_TEXT)
			add_tables(command, event);
		else if (command->format == DIFF_JSON)
			add_json(command, event);
	}
	if (command->growths.failed)
		return fail_memory(error);
	if (command->format != DIFF_TEXT && command->format != DIFF_JSON)
		TRY(write_stacks(command, error));
	return report_commit(&command->report, error);
}

int command_diff(int argc, char **argv)
{
	struct diff_command command = {0};
	struct unspool_error error;
	int status = argp_parse(&argp, argc, argv, 0, NULL, &command) ? fail_memory(&error)
								      : run(&command, &error);

	status = report_finish(&command.report, status, &error);
	if (command.growth_count && !command.growths.failed) {
		say_growths(&command);
		status = EXIT_DIFFERENT;
	}
	for (int side = 0; side < SIDES; side++) {
		tally_free(&command.tallies[side]);
		profile_free(&command.profiles[side]);
	}
	free(command.changes.items);
	buffer_free(&command.growths);
	return status;
}
