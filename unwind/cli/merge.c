#include "formats/base/file.h"
#include "formats/in/folded_reader.h"
#include "formats/out/sink.h"
#include "unwind/cli/cli.h"

#include <dirent.h>

struct merge_command {
	struct inputs inputs;
	const char *output_path;
	struct sink sink;
};

static const struct argp_option options[] = {
	{"output", 'o', "FILE", 0, "Write to FILE, in the format that its extension suggests", 0},
	{"format", 'f', "FORMAT", 0, "folded (the default), pprof or html", 0},
	{0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct merge_command *command = state->input;

	if (key == 'o')
		command->output_path = argument;
	else if (key == 'f')
		command->sink.format = option_format(state, argument);
	else if (key == ARGP_KEY_ARG)
		return vector_push(&command->inputs.paths, argument) ? 0 : ENOMEM;
	else if (key == ARGP_KEY_NO_ARGS)
		argp_error(state, "no profile given");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "PROFILE...",
	.doc = "Add up folded profiles. A batch's folder stands for the merged profiles in "
	       "it.\vExamples:\n"
	       "  unspool merge out/ -o all.folded\n"
	       "  unspool merge monday.folded tuesday.folded -o week.html",
};

static int add_file(struct profile *profile, const char *path, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct stat status;
	AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO)
						   : file_open_regular(path, &status, error);

	TRY(fd);
	TRY(file_read_all(fd, path, FOLDED_FILE_LIMIT, &text, error));
	if (!buffer_text(&text))
		return fail_memory(error);
	if (strlen(buffer_text(&text)) != text.size)
		return fail(error,
			    "%s is not folded stacks; give a batch's folder or its merged.folded, "
			    "or unwind recordings together with `unspool unwind'",
			    path);
	return folded_read(profile, buffer_text(&text), path, error);
}

/* The number of shards that a file's name tells of: 1 for an unsharded batch, 0 for another file.
 */
static size_t shard_count(const char *name)
{
	const char *of = strstr(name, "-of-");

	if (!starts_with(name, "merged.") || !ends_with(name, ".folded"))
		return 0;
	return of ? strtoul(of + strlen("-of-"), NULL, 10) : strcmp(name, "merged.folded") == 0;
}

static void close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

struct shards {
	size_t wanted, found;
};

static int add_folder(struct profile *profile, const char *path, struct shards *shards,
		      struct unspool_error *error)
{
	CLEANUP(close_folder) DIR *folder = opendir(path);
	size_t before = shards->found, count = 0;
	char file[PATH_MAX];

	if (!folder)
		return errno == ENOTDIR || strcmp(path, "-") == 0
			       ? add_file(profile, path, error)
			       : fail_errno(error, "cannot read %s", path);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		size_t named = shard_count(entry->d_name);

		if (!named)
			continue;
		if (count && named != count)
			return fail(error,
				    "%s holds runs with %zu and with %zu shards; remove the old "
				    "merged files, or name the right ones",
				    path, count, named);
		count = named;
		snprintf(file, sizeof(file), "%s/%s", path, entry->d_name);
		TRY(add_file(profile, file, error));
		shards->found++;
	}
	if (shards->found == before)
		return fail(error, "%s holds no merged profile; let `unspool batch' finish first",
			    path);
	shards->wanted = MAX(shards->wanted, count);
	return 0;
}

/* Only sorted folded lines are the same whatever order the parts came in, so the rest is made from
 * those. */
static int sort_profile(struct sink *sink, struct unspool_error *error)
{
	CLEANUP(sink_free)
	struct sink folded = {.format = &folded_format, .fd = -1, .profile = sink->profile};

	sink->profile = (struct profile){0};
	TRY(sink_finish(&folded, error));
	return buffer_text(&folded.out)
		       ? folded_read(&sink->profile, buffer_text(&folded.out), "", error)
		       : fail_memory(error);
}

static int run(struct merge_command *command, struct unspool_error *error)
{
	CLEANUP(output_close) struct output output = {0};
	struct sink *sink = &command->sink;
	struct shards shards = {0};
	const struct sink_format *suggested = sink_format_of_path(command->output_path ?: "");

	if (!sink->format)
		sink->format = suggested && suggested != &text_format ? suggested : &folded_format;
	if (!sink->format->write_profile)
		return fail_usage(error,
				  "%s shows single samples, which a profile no longer has; use "
				  "folded, pprof or html",
				  sink->format->name);
	vector_for_each (path, &command->inputs.paths)
		TRY(add_folder(&sink->profile, *path, &shards, error));
	if (shards.found < shards.wanted)
		return fail(error,
			    "only %zu of the %zu shards have finished; run the others, or name the "
			    "merged files to add up just these",
			    shards.found, shards.wanted);
	if (sink->format != &folded_format)
		TRY(sort_profile(sink, error));
	TRY(inputs_open_output(&command->inputs, command->output_path, 0666, &output, error));
	sink->fd = output.fd;
	sink->name = output.name;
	TRY(sink_finish(sink, error));
	return output_commit(&output, error);
}

int command_merge(int argc, char **argv)
{
	struct merge_command command = {0};
	struct unspool_error error;
	int status = argp_parse(&argp, argc, argv, 0, NULL, &command) ? fail_memory(&error)
								      : run(&command, &error);

	sink_free(&command.sink);
	return inputs_finish(&command.inputs, status, &error);
}
