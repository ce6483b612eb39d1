#include "unwind/cli/tables/gate.h"

#include "formats/base/file.h"
#include "formats/recording/units.h"
#include "unwind/analysis/growth.h"
#include "unwind/profile/folded_reader.h"

#include <math.h>
#include <sys/stat.h>

#define REGRESSIONS_SHOWN 5
#define LOST_SHARE_LIMIT 0.01
#define FOLDED_SHRINKAGE_LIMIT 50

static const char *const side_names[SIDES] = {"before", "after"};

struct run_file {
	const char *path;
	int side;
	bool is_folded;
};

struct gate {
	struct report *report;
	struct tree found;
	VECTOR(struct run_file) files;
	struct growth growth;
};

static void gate_free(struct gate *gate)
{
	tree_free(&gate->found);
	free(gate->files.items);
	growth_free(&gate->growth);
}

static bool is_other_regular_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && is_other_file(path);
}

/* In a folder, only the name tells folded stacks from notes and logs. */
static int add_files(struct gate *gate, const char *path, int side, struct unspool_error *error)
{
	size_t before = gate->files.count;
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return vector_push(&gate->files,
				   (struct run_file){path, side, is_other_regular_file(path)})
			       ? 0
			       : fail_memory(error);
	gate->found.paths.count = 0;
	TRY(tree_add(&gate->found, path, NULL, error));
	vector_for_each (found, &gate->found.paths) {
		bool is_folded = is_other_regular_file(*found);

		if ((!is_folded || sink_format_of_path(*found) == &folded_format) &&
		    !vector_push(&gate->files, (struct run_file){*found, side, is_folded}))
			return fail_memory(error);
	}
	return gate->files.count > before
		       ? 0
		       : fail(error, "%s holds no recording and no .folded file", path);
}

static int load_recording(struct report *report, const char *path, struct profile *profile,
			  struct unspool_error *error)
{
	TRY(report_load(report, path, profile, error));
	if ((double)report->lost > LOST_SHARE_LIMIT * (double)report->inputs.accepted)
		return fail(error,
			    "%s lost %" PRIu64 " samples, so its amounts are too low; record it "
			    "again with a lower -F or a larger --buffer-size",
			    path, report->lost);
	return 0;
}

static int add_run(struct gate *gate, const struct run_file *file, struct unspool_error *error)
{
	CLEANUP(profile_free) struct profile profile = {0};
	const struct inputs *inputs = &gate->report->inputs;

	if (file->is_folded && (inputs->filter.is_set || inputs->view.stamp))
		say("warning: %s is taken as it is, so it must have been made with the same "
		    "filters and views",
		    file->path);
	TRY(file->is_folded ? folded_read_file(&profile, file->path, error)
			    : load_recording(gate->report, file->path, &profile, error));
	if (!profile.entries.count)
		return fail(error, "%s has no samples%s, so there is nothing to compare",
			    file->path, inputs->filter.is_set ? " that pass the filters" : "");
	return (file->is_folded ? growth_add_folded_run : growth_add_run)(&gate->growth, file->side,
									  &profile, error);
}

static bool is_shared(const struct growth_event *event)
{
	return event->runs[BEFORE] && event->runs[AFTER];
}

static int load(struct gate *gate, size_t before_count, struct unspool_error *error)
{
	struct inputs *inputs = &gate->report->inputs;
	size_t shared = 0;

	TRY(inputs_start_session(inputs, error));
	for (size_t i = 0; i < inputs->paths.count; i++)
		TRY(add_files(gate, inputs->paths.items[i], i < before_count ? BEFORE : AFTER,
			      error));
	inputs->paths.count = 0;
	vector_for_each (file, &gate->files) {
		if (!file->is_folded && !vector_push(&inputs->paths, file->path))
			return fail_memory(error);
		if (file->side == BEFORE)
			inputs->before_count = inputs->paths.count;
	}
	for (int folded = 0; folded < 2; folded++)
		vector_for_each (file, &gate->files)
			if (file->is_folded == folded)
				TRY(add_run(gate, file, error));
	vector_for_each (event, &gate->growth.events) {
		shared += is_shared(event);
		if (!is_shared(event))
			say("only the runs %s have the event '%s'",
			    side_names[!event->runs[BEFORE]], event->name);
	}
	return shared ? 0 : fail(error, "no event in common, so record both sides alike");
}

/* Folded stacks name no unit, and microseconds or bytes that are read as samples are vast. */
static int check_folded(const struct gate *gate, struct unspool_error *error)
{
	vector_for_each (file, &gate->files) {
		if (!file->is_folded || file->side != BEFORE || !gate->report->inputs.paths.count)
			continue;
		vector_for_each (row, &gate->growth.rows) {
			const struct growth_event *event = &gate->growth.events.items[row->event];

			if (!row->name && is_shared(event) &&
			    row->means[BEFORE] > FOLDED_SHRINKAGE_LIMIT * row->means[AFTER])
				return fail(error,
					    "%s has over %d times the recordings' '%s', so it is "
					    "likely of another event; choose that with --event, or "
					    "make the baseline anew",
					    file->path, FOLDED_SHRINKAGE_LIMIT, event->name);
		}
	}
	return 0;
}

static bool is_time(enum unspool_unit unit)
{
	return unit == UNSPOOL_UNIT_CPU_NS || unit_lasts(unit);
}

static struct quantity_text amount_text(enum unspool_unit unit, double amount)
{
	return is_time(unit) && amount > 0 ? duration_text(amount)
					   : value_text(unit, (uint64_t)fmin(amount + 0.5, 0x1p63));
}

static double percent_growth(const struct growth_row *row)
{
	return 100 * (row->means[AFTER] / row->means[BEFORE] - 1);
}

static void add_text_row(struct report *report, enum unspool_unit unit,
			 const struct growth_row *row)
{
	struct buffer *out = &report->out;

	buffer_printf(out, "%9s %9s ", amount_text(unit, row->means[BEFORE]).text,
		      amount_text(unit, row->means[AFTER]).text);
	if (row->means[BEFORE] > 0)
		buffer_printf(out, "%+8.1f%% ", percent_growth(row));
	else
		buffer_printf(out, "%9s ", "new");
	if (isinf(row->deviations))
		buffer_printf(out, "%6s", "-");
	else
		buffer_printf(out, "%6.1f", row->deviations);
	report_style(report, "31");
	buffer_printf(out, "  %-9s  ", row->has_regressed ? "regressed" : "");
	report_style(report, "");
	text_add_plain(out, row->name ?: "(all)", "");
	buffer_add_char(out, '\n');
}

static void add_json_figures(struct json *json, const struct growth_row *row)
{
	for (int side = 0; side < SIDES; side++)
		json_real(json, side_names[side], row->means[side]);
	if (row->means[BEFORE] > 0)
		json_real(json, "growth_percent", percent_growth(row));
	if (!isinf(row->deviations))
		json_real(json, "deviations", row->deviations);
	json_bool(json, "regressed", row->has_regressed);
}

static void add_json(struct gate *gate, const struct growth_event *event,
		     const struct growth_row *rows, size_t count)
{
	struct report *report = gate->report;
	struct json *json = &report->json;

	report_open_json_line(report);
	json_text(json, "event", event->name);
	json_word(json, "unit",
		  is_time(event->unit)		      ? "nanoseconds"
		  : event->unit == UNSPOOL_UNIT_BYTES ? "bytes"
						      : "count");
	json_number(json, "runs_before", gate->growth.runs[BEFORE]);
	json_number(json, "runs_after", gate->growth.runs[AFTER]);
	add_json_figures(json, rows);
	json_open(json, "rows", '[');
	for (size_t i = 1; i < count && i <= report->limit; i++) {
		report_open_json_line(report);
		json_text(json, "name", rows[i].name);
		add_json_figures(json, &rows[i]);
		json_real(json, "self_growth", rows[i].own_growth);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void add_table(struct gate *gate, const struct growth_event *event,
		      const struct growth_row *rows, size_t count)
{
	struct report *report = gate->report;
	const size_t *runs = gate->growth.runs;

	if (report->out.size)
		buffer_add_char(&report->out, '\n');
	report_style(report, "1");
	text_add_plain(&report->out, event->name, "");
	buffer_printf(&report->out, ": %zu run%s before, %zu after; totals for each run\n",
		      runs[BEFORE], plural(runs[BEFORE]), runs[AFTER]);
	report_style(report, "0;4");
	buffer_add_text(&report->out, "   before     after    growth  sigma             function");
	report_style(report, "");
	buffer_add_char(&report->out, '\n');
	for (size_t i = 0; i < count && i <= report->limit; i++)
		add_text_row(report, event->unit, &rows[i]);
	report_end_table(report, count - 1);
}

static size_t say_regressions(const struct growth *growth, double threshold)
{
	size_t count = 0;
	bool knows_chance = true;

	vector_for_each (row, &growth->rows) {
		const struct growth_event *event = &growth->events.items[row->event];

		knows_chance &= !row->has_regressed || !isinf(row->deviations);
		if (row->has_regressed && count++ < REGRESSIONS_SHOWN)
			say("%s%s%s grew by %.1f%%: %s to %s", event->name, row->name ? " in " : "",
			    row->name ?: "", percent_growth(row),
			    amount_text(event->unit, row->means[BEFORE]).text,
			    amount_text(event->unit, row->means[AFTER]).text);
	}
	if (count)
		say("%zu past the threshold of %g%%%s", count, threshold,
		    knows_chance ? ", and beyond chance"
				 : "; to tell that from chance, give several runs a side");
	return count;
}

int gate_run(struct report *report, size_t before_count, double threshold,
	     struct unspool_error *error)
{
	CLEANUP(gate_free) struct gate gate = {.report = report};
	const struct growth *growth = &gate.growth;

	TRY(load(&gate, before_count, error));
	growth_judge(&gate.growth, threshold);
	TRY(check_folded(&gate, error));
	for (size_t i = 0; i < growth->events.count; i++) {
		const struct growth_event *event = &growth->events.items[i];
		size_t end = i + 1 < growth->events.count ? event[1].whole : growth->rows.count;

		if (is_shared(event))
			(report->is_json ? add_json : add_table)(&gate, event,
								 &growth->rows.items[event->whole],
								 end - event->whole);
	}
	TRY(report_commit(report, error));
	return say_regressions(growth, threshold) > 0;
}
