#include "unwind/analysis/matching.h"
#include "unwind/cli/tables/changes.h"
#include "unwind/profile/folded_reader.h"

#include <math.h>
#include <sys/stat.h>

#define SHARES_NAMED 10
#define AMOUNTS_NAMED 5
#define LOST_SHARE_LIMIT 0.01
#define FOLDED_SHRINKAGE_LIMIT 50

enum {
	OPTION_THRESHOLD = 0x280,
	OPTION_ABSOLUTE,
	OPTION_BEFORE,
};

struct run_file {
	const char *path;
	int side;
	bool is_folded;
};

struct diff_command {
	struct report report;
	const struct sink_format *format; /* or NULL for tables, in text or JSON */
	const char *format_name;
	const char *threshold_text;   /* or NULL */
	VECTOR(const char *) befores; /* from --before */

	VECTOR(struct run_file) files;
	const char *folded_baseline; /* the first such file, if there are recordings too */
	struct comparison comparison;
	size_t excess_count;	/* of changes past the threshold */
	bool lacks_variance;	/* one of those can't be told from chance */
	struct buffer excesses; /* a message for each of the first, with its NUL */
};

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
	typeof(command->report.cli.inputs.paths) *paths = &command->report.cli.inputs.paths;
	size_t count = command->befores.count;

	if (command->threshold_text)
		command->comparison.threshold =
			option_percent(state, command->threshold_text,
				       command->comparison.of_amounts ? 100000 : 100);
	if (report->order != TALLY_SELF_FIRST && report->order != TALLY_TOTAL_FIRST)
		argp_error(state, "--sort takes self or total here");
	if (count && !command->comparison.of_amounts)
		argp_error(state, "--before needs --absolute");
	if (!count && paths->count != SIDES)
		argp_error(state, "give two inputs%s",
			   command->comparison.of_amounts
				   ? ", which may be folders of runs; or name each "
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
	case 'f':
		command->format_name = argument;
		if (!is_format(argument))
			argp_error(state, "unknown format '%s'; use %s", argument, options[0].doc);
		return 0;
	case OPTION_THRESHOLD:
		command->threshold_text = argument;
		return 0;
	case OPTION_ABSOLUTE:
		command->comparison.of_amounts = true;
		return 0;
	case OPTION_BEFORE:
		return vector_push(&command->befores, argument) ? 0 : ENOMEM;
	case ARGP_KEY_END:
		return settle_options(command, state);
	default:
		return cli_option(key, argument, state);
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
	const char *path = command->report.cli.output_path ?: "", *dot = strrchr(path, '.');
	const struct sink_format *suggested = sink_format_of_path(path);

	if (command->report.cli.is_json || suggested == &jsonl_format)
		command->format_name = "json";
	else if (dot && is_format(dot + 1))
		command->format_name = dot + 1;
	else
		command->format_name = suggested ? suggested->name : "text";
	if (!is_format(command->format_name))
		return fail_usage(error, "diff writes no %s; use -f with %s", command->format_name,
				  options[0].doc);
	return refuse_foreign_extension(path, error);
}

static int open_report(struct diff_command *command, struct unspool_error *error)
{
	struct report *report = &command->report;

	if (!command->format_name)
		TRY(guess_format(command, error));

	const struct sink_format *format = sink_format_named(command->format_name);

	report->cli.is_json = strcasecmp(command->format_name, "json") == 0;
	command->format = format && format->compares ? format : NULL;
	command->comparison.by_total = report->order == TALLY_TOTAL_FIRST;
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
	const char *const *paths = command->report.cli.inputs.paths.items;

	add_event_names(&before, &command->comparison.profiles[BEFORE]);
	add_event_names(&after, &command->comparison.profiles[AFTER]);
	TRY_ALLOC(buffer_text(&before) && buffer_text(&after), error);
	return fail(error, "no event in common, so record both alike: %s has %s, and %s has %s",
		    paths[BEFORE], buffer_text(&before), paths[AFTER], buffer_text(&after));
}

static int check_events_of_runs(const struct comparison *comparison, struct unspool_error *error)
{
	bool has_common = false;

	for (size_t i = 0; i < comparison->events.count; i++) {
		const unsigned sides = comparison->sides_of_events.items[i];

		if (sides == BOTH_SIDES)
			has_common = true;
		else
			say("only the runs %s have the event '%s'", side_names[sides == BIT(AFTER)],
			    comparison->events.items[i].name);
	}
	return has_common ? 0 : fail(error, "no event in common, so record both sides alike");
}

static int check_events(const struct diff_command *command, struct unspool_error *error)
{
	size_t common = 0;

	if (command->comparison.of_amounts)
		return check_events_of_runs(&command->comparison, error);
	for (int side = 0; side < SIDES; side++) {
		const struct profile *own = &command->comparison.profiles[side];

		vector_for_each (event, &own->events) {
			if (match_event(&command->comparison.profiles[!side], own, event) >= 0)
				common++;
			else
				say("only %s has the event '%s'",
				    command->report.cli.inputs.paths.items[side], event->name);
		}
	}
	return common ? 0 : fail_without_common_event(command, error);
}

static bool add_file(struct diff_command *command, const char *path, int side, bool is_in_folder)
{
	struct stat status;
	const bool is_folded = command->comparison.of_amounts && stat(path, &status) == 0 &&
			       S_ISREG(status.st_mode) && is_other_file(path);

	/* In a folder, only the name tells folded stacks from notes and logs. */
	return (is_folded && is_in_folder && sink_format_of_path(path) != &folded_format) ||
	       vector_push(&command->files, (struct run_file){path, side, is_folded});
}

static int add_files(struct diff_command *command, const char *path, int side,
		     struct unspool_error *error)
{
	struct tree *found = &command->report.cli.inputs.found;
	const size_t before = command->files.count;
	struct stat status;

	if (!command->comparison.of_amounts || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return add_file(command, path, side, false) ? 0 : fail_memory(error);
	found->paths.count = 0;
	TRY(tree_add(found, path, NULL, error));
	vector_for_each (file, &found->paths)
		TRY_ALLOC(add_file(command, *file, side, true), error);
	return command->files.count > before
		       ? 0
		       : fail(error, "%s holds no recording and no .folded file", path);
}

static int add_run(struct diff_command *command, const struct run_file *file,
		   struct unspool_error *error)
{
	struct report *report = &command->report;
	struct comparison *comparison = &command->comparison;
	struct profile *profile = &comparison->profiles[file->side];
	const struct inputs *inputs = &report->cli.inputs;
	const size_t before = profile->entries.count;

	if (file->is_folded && (report->key.key != KEY_THREAD || report->by == TALLY_BY_MODULE ||
				report->by == TALLY_BY_LINE))
		return fail_usage(
			error,
			"%s has only the names of functions and threads; for --by %s, give "
			"recordings",
			file->path, report_by_name(report));
	if (file->is_folded && (inputs->filter.is_set || inputs->view.stamp))
		say("warning: %s is taken as it is, so it must have been made with the same "
		    "filters and views",
		    file->path);
	if (file->is_folded && file->side == BEFORE && inputs->paths.count)
		command->folded_baseline = command->folded_baseline ?: file->path;
	TRY(file->is_folded ? folded_read_file(profile, &comparison->events, file->path, error)
			    : report_load(report, file->path, profile, error));
	if (comparison->of_amounts && !file->is_folded &&
	    (double)report->lost > LOST_SHARE_LIMIT * (double)inputs->accepted)
		return fail(error,
			    "%s lost %" PRIu64 " samples, so its amounts are too low; record it "
			    "again with a lower -F or a larger --buffer-size",
			    file->path, report->lost);
	if (profile->entries.count == before)
		return fail(error, "%s has no samples%s, so there is nothing to compare",
			    file->path, inputs->filter.is_set ? " that pass the filters" : "");
	return comparison_end_run(comparison, file->side, file->is_folded, error);
}

static int load(struct diff_command *command, struct unspool_error *error)
{
	struct inputs *inputs = &command->report.cli.inputs;

	TRY(inputs_start_session(inputs, error));
	for (size_t i = 0; i < inputs->paths.count; i++)
		TRY(add_files(command, inputs->paths.items[i],
			      i < (command->befores.count ?: 1) ? BEFORE : AFTER, error));
	inputs->paths.count = 0;
	vector_for_each (file, &command->files) {
		if (!file->is_folded)
			TRY_ALLOC(vector_push(&inputs->paths, file->path), error);
		if (file->side == BEFORE)
			inputs->before_count = inputs->paths.count;
	}
	for (int folded = 0; folded < 2; folded++)
		vector_for_each (file, &command->files)
			if (file->is_folded == folded)
				TRY(add_run(command, file, error));
	TRY(check_events(command, error));
	return comparison_prepare(&command->comparison, command->report.by, error);
}

static void note_excess(struct diff_command *command, uint32_t event, const struct change *change)
{
	const size_t most = command->comparison.of_amounts ? AMOUNTS_NAMED : SHARES_NAMED;

	if (!change->is_past_threshold)
		return;
	command->lacks_variance |= isinf(change->totals.deviations) != 0;
	if (command->excess_count++ >= most)
		return;
	changes_describe(&command->excesses, &command->comparison, event, change);
	buffer_add_char(&command->excesses, '\0');
}

static int compare_event(struct diff_command *command, uint32_t event, struct unspool_error *error)
{
	struct comparison *comparison = &command->comparison;
	const double *means = comparison->whole.totals.means;

	TRY(comparison_count(comparison, event, error));
	/* Folded stacks name no unit, and microseconds or bytes read as samples are vast. */
	if (command->folded_baseline && means[BEFORE] > FOLDED_SHRINKAGE_LIMIT * means[AFTER])
		return fail(error,
			    "%s has over %d times the recordings' '%s', so it is likely of another "
			    "event; choose that with --event, or make the baseline anew",
			    command->folded_baseline, FOLDED_SHRINKAGE_LIMIT,
			    comparison->events.items[event].name);
	note_excess(command, event, &comparison->whole);
	vector_for_each (change, &comparison->changes)
		note_excess(command, event, change);
	if (!command->format)
		changes_add(&command->report, comparison, event);
	return command->excesses.failed ? fail_memory(error) : 0;
}

/* Names what is past the threshold, and returns the exit status in the place of the one given. */
static int give_verdict(const struct diff_command *command, int status)
{
	const char *messages = (const char *)command->excesses.data;
	const bool of_amounts = command->comparison.of_amounts;
	const double threshold = command->comparison.threshold;

	if (!command->excess_count || command->excesses.failed ||
	    (of_amounts && status == EXIT_FAILURE))
		return status;
	for (size_t at = 0; at < command->excesses.size; at += strlen(messages + at) + 1)
		say("%s", messages + at);
	if (!of_amounts) {
		say("%zu past the threshold of %g point%s", command->excess_count, threshold,
		    threshold == 1 ? "" : "s");
		return EXIT_DIFFERENT;
	}
	say("%zu past the threshold of %g%%%s", command->excess_count, threshold,
	    command->lacks_variance ? "; to tell that from chance, give several runs a side"
				    : ", and beyond chance");
	return status == EXIT_SUCCESS ? EXIT_REGRESSED : status;
}

static int write_stacks(struct diff_command *command, struct unspool_error *error)
{
	struct sums sums = {.profile = &command->comparison.profiles[AFTER],
			    .before = &command->comparison.profiles[BEFORE]};
	CLEANUP(sink_free)
	struct sink sink = {.format = command->format, .output = &command->report.cli.output};

	if (command->comparison.of_amounts)
		memcpy(sums.runs, command->comparison.run_counts, sizeof(sums.runs));
	return sink_write_sums(&sink, &sums, error);
}

static int run(struct diff_command *command, struct unspool_error *error)
{
	TRY(open_report(command, error));
	TRY(load(command, error));
	for (uint32_t event = 0; event < command->comparison.profiles[AFTER].events.count; event++)
		TRY(compare_event(command, event, error));
	if (command->format)
		TRY(write_stacks(command, error));
	return report_commit(&command->report, error);
}

int command_diff(int argc, char **argv)
{
	struct diff_command command = {.comparison.threshold = INFINITY};
	struct unspool_error error;
	int status = cli_parse(&argp, argc, argv, &command, &error) ?: run(&command, &error);

	status = give_verdict(&command, report_finish(&command.report, status, &error));
	comparison_free(&command.comparison);
	buffer_free(&command.excesses);
	free(command.files.items);
	free(command.befores.items);
	return status;
}
