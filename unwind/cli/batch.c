#include "formats/base/file.h"
#include "formats/names.h"
#include "unwind/cli/batch/crew.h"
#include "unwind/cli/tree.h"

#define OPTION_SHARD 0x200
#define SHARD_LIMIT 1000000

struct batch_command {
	struct inputs inputs;
	struct batch_plan plan;
	uint64_t shard, shard_count; /* from 1; a count of 0 is no sharding */
	struct tree tree;
	VECTOR(struct job) jobs;
};

static const struct argp_option options[] = {
	{"output", 'o', "OUTDIR", 0,
	 "The folder for the results, the merged profile and the manifest", 0},
	{"format", 'f', "FORMAT", 0, "Of each result, as for `unspool unwind'; folded by default",
	 0},
	{"shard", OPTION_SHARD, "I/N", 0, "Do only the I-th of N parts; count from 1 or from 0", 0},
	{0},
};

static void parse_shard(struct batch_command *command, char *text, struct argp_state *state)
{
	const char *index = strsep(&text, "/");

	command->shard_count = text ? option_number(state, "--shard", text, SHARD_LIMIT) : 0;
	if (!command->shard_count)
		argp_error(state, "--shard takes I/N, such as 2/8");
	command->shard = option_number(state, "--shard", index, command->shard_count)
				 ?: command->shard_count;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct batch_command *command = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		inputs_attach(state, &command->inputs, 1);
		return 0;
	case 'o':
		command->plan.folder = argument;
		return 0;
	case 'f':
		command->plan.format = option_format(state, argument);
		return 0;
	case OPTION_SHARD:
		parse_shard(command, argument, state);
		return 0;
	case ARGP_KEY_END:
		if (!command->plan.folder || !*command->plan.folder)
			argp_error(state, "name the folder for the results with -o OUTDIR");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "DIR -o OUTDIR",
	.doc = "Unwind every recording under a folder. Run again, it redoes only what has "
	       "changed.\vExamples:\n"
	       "  unspool batch archive/ -o out/ --store modules/\n"
	       "  unspool batch archive/ -o out/ --shard 3/16",
	.children = inputs_children,
};

/* All that a result depends on, but for its input and its modules' files. */
static uint64_t options_stamp(const struct batch_command *command)
{
	const struct unspool_options *given = &command->inputs.options;
	uint64_t stamp = hash_text(hash_mix(given->flags, given->engine), unspool_version());

	stamp = hash_text(hash_mix(stamp, command->inputs.filter.stamp),
			  command->plan.format->name);
	return hash_text(stamp, getenv("DEBUGINFOD_URLS"));
}

static int list_jobs(struct batch_command *command, struct unspool_error *error)
{
	const char *root = command->inputs.paths.items[0];
	size_t root_size = strlen(root);

	TRY(tree_add(&command->tree, root, command->plan.folder, error));
	vector_for_each (path, &command->tree.paths) {
		struct job job = {.path = *path, .name = path_base(*path)};

		if (strlen(*path) > root_size)
			job.name = *path + root_size + strspn(*path + root_size, "/");
		/* By name alone, so that every machine agrees, however the archive grows. */
		if (command->shard_count &&
		    hash_text(0, job.name) % command->shard_count != command->shard - 1)
			continue;
		job_measure(&job, &command->plan);
		if (!vector_push(&command->jobs, job))
			return fail_memory(error);
	}
	return command->tree.paths.count ? 0 : fail(error, "there are no files under %s", root);
}

static int open_summary(const struct batch_command *command, const char *name,
			const char *extension, struct buffer *path, struct output *output,
			struct unspool_error *error)
{
	buffer_printf(path, "%s/%s", command->plan.folder, name);
	if (command->shard_count)
		buffer_printf(path, ".%" PRIu64 "-of-%" PRIu64, command->shard,
			      command->shard_count);
	buffer_add_text(path, extension);
	if (!buffer_text(path))
		return fail_memory(error);
	TRY(make_parents(buffer_text(path), error));
	return output_open_alone(output, buffer_text(path), 0666, error);
}

static int write_manifest(const struct batch_command *command, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer path = {0}, text = {0};
	CLEANUP(output_close) struct output output = {0};

	vector_for_each (job, &command->jobs)
		buffer_add_text(&text, job->manifest_line);
	if (text.failed)
		return fail_memory(error);
	TRY(open_summary(command, "manifest", ".jsonl", &path, &output, error));
	TRY(file_write(output.fd, output.name, text.data, text.size, error));
	return output_commit(&output, error);
}

static int write_merged(const struct batch_command *command, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer path = {0};
	CLEANUP(output_close) struct output output = {0};
	CLEANUP(sink_free) struct sink sink = {.format = &folded_format};

	vector_for_each (job, &command->jobs)
		TRY(job_add_stacks(job, &command->plan, &sink.profile, error));
	TRY(open_summary(command, "merged", ".folded", &path, &output, error));
	sink.fd = output.fd;
	sink.name = output.name;
	TRY(sink_finish(&sink, error));
	return output_commit(&output, error);
}

static void summarize(struct batch_command *command)
{
	size_t counts[JOB_OUTCOME_COUNT] = {0}, damaged = 0;

	vector_for_each (job, &command->jobs) {
		counts[job->outcome]++;
		damaged += job->damaged;
	}
	say("%zu files: %zu unwound, %zu up to date, %zu failed, %zu not recordings; %zu damaged; "
	    "see the manifest in %s",
	    command->jobs.count, counts[JOB_DONE], counts[JOB_CURRENT], counts[JOB_FAILED],
	    counts[JOB_SKIPPED], damaged, command->plan.folder);
	command->inputs.damaged = damaged || counts[JOB_FAILED];
}

static int run(struct batch_command *command, struct unspool_error *error)
{
	struct inputs *inputs = &command->inputs;
	unsigned threads = inputs->options.threads;

	if (is_same_file(inputs->paths.items[0], command->plan.folder))
		return fail_usage(error,
				  "%s is the archive itself; choose another folder for the results",
				  command->plan.folder);
	if (!command->plan.format->shows_lines)
		inputs->options.flags |= UNSPOOL_NO_LINES;
	command->plan.filter = &inputs->filter;
	command->plan.stamp = options_stamp(command);
	TRY(list_jobs(command, error));
	/* A thread for each file is cheaper than all for each, if there are files enough. */
	if (command->jobs.count >= 2 * (size_t)threads)
		inputs->options.threads = 1;
	TRY(inputs_start_session(inputs, error));
	command->plan.session = inputs->session;
	TRY(crew_run(command->jobs.items, command->jobs.count, &command->plan, threads, error));
	TRY(write_merged(command, error));
	TRY(write_manifest(command, error));
	summarize(command);
	return 0;
}

int command_batch(int argc, char **argv)
{
	struct batch_command command = {.plan.format = &folded_format};
	struct unspool_error error;
	int status = argp_parse(&argp, argc, argv, 0, NULL, &command) ? fail_memory(&error)
								      : run(&command, &error);

	vector_for_each (job, &command.jobs)
		job_free(job);
	free(command.jobs.items);
	tree_free(&command.tree);
	return inputs_finish(&command.inputs, status, &error);
}
