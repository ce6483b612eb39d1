#include "unwind/analysis/crashes.h"
#include "formats/base/date.h"
#include "formats/base/id.h"
#include "formats/base/json.h"
#include "formats/recording/names.h"
#include "unwind/cli/cli.h"

#include <sys/stat.h>

#define BUILDS_SHOWN 5

struct crashes_command {
	struct cli cli;
	struct crashes crashes;
	size_t unreadable, without_crash;
	VECTOR(struct id_text) builds; /* of the group that is being written */
};

/* What is said of a group. */
struct overview {
	struct date_text first, last;
	const struct crash *example;
	size_t unfinished;
};

static const struct argp_option options[] = {
	{"json", OPTION_JSON, NULL, 0, "Write JSON, with every input of each group", 0},
	{"output", 'o', "FILE", 0, "Write to FILE; as JSON if its name ends in .json", 0},
	{0},
};

static const struct argp argp = {
	.options = options,
	.parser = cli_option,
	.args_doc = "INPUT|DIR...",
	.doc = "Group crashes by where they happened.\vExample:\n"
	       "  unspool crashes uploads/ --binaries builds/",
	.children = inputs_children,
};

/* An input without a clock, such as a core, is as old as its file. */
static void set_dates(struct crashes *crashes, size_t first, const char *path, uint64_t base_ns)
{
	struct stat status = {0};

	if (!base_ns)
		stat(path, &status);
	for (struct crash *crash = crashes->list.items + first; first++ < crashes->list.count;
	     crash++)
		crash->time_ns = base_ns ? base_ns + crash->time_ns
					 : (uint64_t)status.st_mtime * NS_PER_SECOND;
}

static int read_input(struct crashes_command *command, const char *path,
		      struct unspool_error *error)
{
	CLEANUP(input_close) struct unspool_input *input = NULL;
	struct crashes *crashes = &command->crashes;
	size_t first = crashes->list.count;
	const struct unspool_stack *stack;
	int status;

	TRY(inputs_open(&command->cli.inputs, path, &input, error));
	while ((status = inputs_next(&command->cli.inputs, input, &stack, error)) > 0)
		TRY(crashes_add(crashes, path, stack, error));

	const struct unspool_summary *summary = unspool_summarize(input);

	if (first < crashes->list.count)
		set_dates(crashes, first, path, summary->clock_base_ns);
	command->without_crash += !status && first == crashes->list.count;
	if (summary->damaged)
		inputs_summarize(&command->cli.inputs, input);
	return status;
}

static int compare_builds(const void *a, const void *b)
{
	return strcmp(a, b);
}

static int survey(struct crashes_command *command, const struct crash_group *group,
		  struct overview *overview, struct unspool_error *error)
{
	uint64_t first = UINT64_MAX, last = 0;
	size_t kept = 0;

	*overview = (struct overview){.example = group->crashes};
	command->builds.count = 0;
	for (const struct crash *crash = group->crashes; crash < group->crashes + group->count;
	     crash++) {
		first = MIN(first, crash->time_ns);
		last = MAX(last, crash->time_ns);
		overview->unfinished += !crash->is_whole;
		if ((COMPARE(crash->is_whole, overview->example->is_whole)
			     ?: COMPARE(crash->time_ns, overview->example->time_ns)) > 0)
			overview->example = crash;
		if (crash->build.size)
			TRY_ALLOC(vector_push(&command->builds, id_text(&crash->build)), error);
	}
	overview->first = date_text(first, 0);
	overview->last = date_text(last, 0);
	vector_sort(&command->builds, compare_builds);
	vector_for_each (build, &command->builds)
		if (!kept || compare_builds(build, &command->builds.items[kept - 1]))
			command->builds.items[kept++] = *build;
	command->builds.count = kept;
	return 0;
}

static void add_text(struct crashes_command *command, const struct crash_group *group,
		     const struct overview *overview)
{
	struct buffer *out = &command->cli.out;
	size_t builds = command->builds.count;

	buffer_printf(out, "%s%6zu  ", out->size ? "\n" : "", group->count);
	text_add_plain(out, group->crashes->signature, "");
	buffer_printf(out, "\n        first %s, last %s\n", overview->first.text,
		      overview->last.text);
	if (builds) {
		buffer_printf(out, "        %zu build%s:", builds, plural(builds));
		for (size_t i = 0; i < MIN(builds, BUILDS_SHOWN); i++)
			buffer_printf(out, " %.12s", command->builds.items[i].text);
		buffer_add_text(out, builds > BUILDS_SHOWN ? " ...\n" : "\n");
	}
	if (overview->unfinished)
		buffer_printf(out,
			      "        %zu with an unfinished stack; `unspool unwind' says why\n",
			      overview->unfinished);
	buffer_add_text(out, "        example: ");
	text_add_plain(out, overview->example->input, "");
	buffer_printf(out, ", sample %" PRIu64 "\n", overview->example->sample);
}

static void add_json(struct crashes_command *command, struct json *json,
		     const struct crash_group *group, const struct overview *overview)
{
	const struct crash *crashes = group->crashes;

	json->breaks_line = true;
	json_open(json, NULL, '{');
	json_text(json, "signature", crashes->signature);
	json_number(json, "count", group->count);
	json_word(json, "signal", signal_name(crashes->signal).text);
	json_open(json, "frames", '[');
	for (size_t i = 0; crashes->frames[i] && *crashes->frames[i]; i++)
		json_text(json, NULL, crashes->frames[i]);
	json_close(json, ']');
	json_word(json, "first", overview->first.text);
	json_word(json, "last", overview->last.text);
	json_number(json, "unfinished", overview->unfinished);
	json_text(json, "example", overview->example->input);
	json_open(json, "builds", '[');
	vector_for_each (build, &command->builds)
		json_word(json, NULL, build->text);
	json_close(json, ']');
	json_open(json, "inputs", '[');
	for (size_t i = 0; i < group->count; i++)
		if (!i || crashes[i].input != crashes[i - 1].input)
			json_text(json, NULL, crashes[i].input);
	json_close(json, ']');
	json_close(json, '}');
}

static int write_groups(struct crashes_command *command, struct unspool_error *error)
{
	struct json json = {.out = &command->cli.out};
	struct overview overview;

	if (command->cli.is_json) {
		json_open(&json, NULL, '{');
		json_open(&json, "groups", '[');
	}
	vector_for_each (group, &command->crashes.groups) {
		TRY(survey(command, group, &overview, error));
		if (command->cli.is_json)
			add_json(command, &json, group, &overview);
		else
			add_text(command, group, &overview);
	}
	if (command->cli.is_json) {
		json_close(&json, ']');
		json_end(&json);
	}
	return output_commit_with(&command->cli.output, &command->cli.out, error);
}

/* One bad upload must not hide the rest of an archive. */
static int read_inputs(struct crashes_command *command, struct unspool_error *error)
{
	vector_for_each (path, &command->cli.inputs.paths) {
		if (read_input(command, *path, error) == 0)
			continue;
		if (error->status == UNSPOOL_ERROR_MEMORY || error->status == UNSPOOL_ERROR_USAGE ||
		    ++command->unreadable == command->cli.inputs.paths.count)
			return error->status;
		say("%s", error->message);
		command->cli.inputs.damaged = true;
	}
	return 0;
}

static int run(struct crashes_command *command, struct unspool_error *error)
{
	const struct crashes *crashes = &command->crashes;
	struct cli *cli = &command->cli;
	struct inputs *inputs = &cli->inputs;

	inputs->options.flags |= UNSPOOL_NO_LINES | UNSPOOL_LAZY_FRAMES;
	TRY(inputs_expand_folders(inputs, error));
	cli->is_json |= has_json_extension(cli->output_path);
	TRY(cli_open(cli, cli->is_json ? "json" : "text", OUTPUT_SHARED, error));
	TRY(read_inputs(command, error));
	TRY(crashes_group(&command->crashes, error));
	TRY(write_groups(command, error));
	say("%zu %s in %zu group%s; of %zu input%s, %zu had no crash and %zu could not be read",
	    crashes->list.count, one_or_many(crashes->list.count, "crash", "crashes"),
	    crashes->groups.count, plural(crashes->groups.count), inputs->paths.count,
	    plural(inputs->paths.count), command->without_crash, command->unreadable);
	return 0;
}

int command_crashes(int argc, char **argv)
{
	struct crashes_command command = {0};
	struct unspool_error error;
	int status = cli_parse(&argp, argc, argv, &command, &error) ?: run(&command, &error);

	crashes_free(&command.crashes);
	free(command.builds.items);
	return cli_finish(&command.cli, status, &error);
}
