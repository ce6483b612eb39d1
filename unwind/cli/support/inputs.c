#include "unwind/cli/support/inputs.h"
#include "formats/base/file.h"
#include "formats/in/unpack.h"
#include "unwind/cli/support/signals.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <sys/stat.h>

#define THREAD_LIMIT 1024

enum {
	OPTION_SYMFS = 0x100,
	OPTION_BINARIES,
	OPTION_STORE,
	OPTION_CACHE_SIZE,

	OPTION_SCAN,
	OPTION_ENGINE,
};

static const struct argp_option options[] = {
	{"symfs", OPTION_SYMFS, "DIR", 0, "Look recorded paths up under DIR", 0},
	{"binaries", OPTION_BINARIES, "DIR", 0,
	 "Search DIR recursively, or a tar or zip file, by build ID and then by name; may be "
	 "repeated",
	 0},
	{"store", OPTION_STORE, "DIR", 0, "The folder of modules that recordings share", 0},
	{"jobs", 'j', "N", 0, "Use N threads; one for each processor by default", 0},
	{"cache-size", OPTION_CACHE_SIZE, "MIB", 0,
	 "Keep up to this many MiB of rules and names (256)", 0},
	{"engine", OPTION_ENGINE, "NAME", 0, "Unwind with native (the default), libunwind or libdw",
	 0},
	{"scan", OPTION_SCAN, NULL, 0,
	 "Where all else fails, search the stack for return addresses", 0},
	{0},
};

static enum unspool_engine option_engine(struct argp_state *state, const char *name)
{
	for (int engine = 0; engine < UNSPOOL_ENGINE_COUNT; engine++)
		if (strcasecmp(name, unspool_engine_name(engine)) == 0)
			return engine;
	argp_error(state, "--engine takes native, libunwind or libdw, not '%s'", name);
	return UNSPOOL_ENGINE_NATIVE;
}

static unsigned processor_count(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
								    : THREAD_LIMIT;
}

static void refuse_conflicts(const struct inputs *inputs, struct argp_state *state)
{
	uint32_t flags = inputs->options.flags;

	if ((flags & UNSPOOL_NO_SYMBOLS) && inputs->filter.function_texts.count)
		argp_error(state, "--function needs names; leave out --no-symbols");
	if ((flags & UNSPOOL_SCAN) && inputs->options.engine != UNSPOOL_ENGINE_NATIVE)
		argp_error(state, "only the native engine can --scan; leave out one of the two");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct inputs *inputs = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &inputs->filter;
		return 0;
	case OPTION_SYMFS:
		inputs->options.symfs = argument;
		return 0;
	case 'j':
		inputs->options.threads =
			(unsigned)option_number(state, "-j", argument, THREAD_LIMIT);
		return 0;
	case OPTION_CACHE_SIZE:
		inputs->options.cache_size =
			option_number(state, "--cache-size", argument, MIB) * MIB;
		return 0;
	case OPTION_STORE:
		inputs->options.store = argument;
		return 0;
	case OPTION_BINARIES:
		return vector_push(&inputs->binaries, argument) ? 0 : ENOMEM;
	case OPTION_ENGINE:
		inputs->options.engine = option_engine(state, argument);
		return 0;
	case OPTION_SCAN:
		inputs->options.flags |= UNSPOOL_SCAN;
		return 0;
	case ARGP_KEY_ARG:
		return vector_push(&inputs->paths, argument) ? 0 : ENOMEM;
	case ARGP_KEY_END:
		inputs->options.threads = inputs->options.threads ?: processor_count();
		if (!inputs->paths.count)
			argp_error(state, "no input given");
		if (inputs->wanted && inputs->paths.count != inputs->wanted)
			argp_error(state, "give %s",
				   inputs->wanted == 1 ? "one input" : "two inputs");
		refuse_conflicts(inputs, state);
		return vector_push(&inputs->binaries, NULL) ? 0 : ENOMEM;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.children = (const struct argp_child[]){
		{.argp = &filter_argp, .header = "Filters:", .group = 1}, {0}}};

const struct argp_child inputs_children[] = {
	{.argp = &argp, .header = "For every command:", .group = 1}, {0}};

void inputs_attach(struct argp_state *state, struct inputs *inputs, size_t wanted)
{
	inputs->wanted = wanted;
	state->child_inputs[0] = inputs;
}

uint64_t option_number(struct argp_state *state, const char *option, const char *argument,
		       uint64_t most)
{
	char *end;

	errno = 0;

	uint64_t number = strtoull(argument, &end, 10);

	if (!isdigit((unsigned char)*argument) || *end || errno || number > most)
		argp_error(state, "%s takes a whole number from 0 to %" PRIu64 ", not '%s'", option,
			   most, argument);
	return number;
}

const struct sink_format *option_format(struct argp_state *state, const char *name)
{
	const struct sink_format *format = sink_format_named(name);

	if (!format)
		argp_error(
			state,
			"unknown format '%s'; use text, jsonl, folded, perf-script, pprof or html",
			name);
	return format;
}

int inputs_start_session(struct inputs *inputs, struct unspool_error *error)
{
	inputs->options.size = sizeof(inputs->options);
	inputs->options.binaries = inputs->binaries.items;
	if (filter_needs_frames(&inputs->filter))
		inputs->options.flags &= ~UNSPOOL_NO_FRAMES;
	return inputs->session ? 0 : unspool_new(&inputs->options, &inputs->session, error);
}

int inputs_open(struct inputs *inputs, const char *path, struct unspool_input **input,
		struct unspool_error *error)
{
	inputs->accepted = inputs->longest_cut = 0;
	if (!inputs->streams_to_terminal)
		progress_start(&inputs->progress);
	TRY(inputs_start_session(inputs, error));
	return unspool_open(inputs->session, path, input, error);
}

static void show_progress(struct inputs *inputs, struct unspool_input *input)
{
	const struct unspool_summary *summary = unspool_summarize(input);
	char note[48];

	snprintf(note, sizeof(note), "%" PRIu64 " sample%s", summary->samples,
		 plural(summary->samples));
	progress_draw(&inputs->progress, summary->progress, note);
}

int inputs_next(struct inputs *inputs, struct unspool_input *input,
		const struct unspool_stack **stack, struct unspool_error *error)
{
	int status;

	while ((status = unspool_next(input, stack, error)) > 0) {
		if ((*stack)->index % 64 == 0 && progress_is_due(&inputs->progress))
			show_progress(inputs, input);
		if ((*stack)->stop == UNSPOOL_STOP_STACK_CUT)
			inputs->longest_cut =
				MAX(inputs->longest_cut, copy_length((*stack)->sample));
		*stack = filter_pass(&inputs->filter, *stack);
		if (*stack) {
			inputs->accepted++;
			return 1;
		}
	}
	progress_clear(&inputs->progress);
	return status;
}

const struct unspool_summary *inputs_summarize(struct inputs *inputs, struct unspool_input *input)
{
	const struct unspool_summary *summary = unspool_summarize(input);

	inputs->damaged |= summary->damaged;
	summary_print(summary, inputs->longest_cut);
	if (inputs->filter.is_set)
		text_print_line(stderr, "  %" PRIu64 " of the samples %s the filters",
				inputs->accepted, one_or_many(inputs->accepted, "passes", "pass"));
	if (summary->samples)
		filter_print_notes(&inputs->filter);
	return summary;
}

int inputs_visit(struct inputs *inputs, const char *path, stack_visitor *visit, void *context,
		 struct unspool_error *error)
{
	CLEANUP(input_close) struct unspool_input *input = NULL;
	const struct unspool_stack *stack;
	int status;

	TRY(inputs_open(inputs, path, &input, error));
	while ((status = inputs_next(inputs, input, &stack, error)) > 0)
		TRY(visit(context, stack, error));
	TRY(status);
	TRY(visit(context, NULL, error));

	inputs_summarize(inputs, input);
	return 0;
}

void inputs_suit_format(struct inputs *inputs, const struct sink_format *format)
{
	if (!format->shows_lines)
		inputs->options.flags |=
			UNSPOOL_NO_LINES | (format->write_profile ? UNSPOOL_KEY_BY_NAME : 0);
}

bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 &&
	       (S_ISREG(first.st_mode) || S_ISDIR(first.st_mode)) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool is_recording(const char *path)
{
	struct unspool_options defaults = {.size = sizeof(defaults)};
	struct unspool_error ignored;
	struct unspool_input *input = NULL;
	struct unspool *session;
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    unspool_new(&defaults, &session, &ignored) < 0)
		return false;

	int result = unspool_open(session, path, &input, &ignored);

	input_close(&input);
	unspool_free(session);
	/* One that is damaged may yet be mended. */
	return result == 0 || result == UNSPOOL_ERROR_DATA;
}

static bool is_archive(const char *path)
{
	struct unspool_error ignored;
	struct stat status = {0};
	AUTO_CLOSE int fd = file_open_regular(path, &status, &ignored);
	struct unpacking unpacking = unpacking_start(path, (uint64_t)status.st_size);

	return fd >= 0 && unpack_compressed(&unpacking, &fd, &ignored) == PACKING_ARCHIVE;
}

static bool is_elf(const char *path)
{
	struct unspool_error ignored;
	struct stat status;
	char magic[SELFMAG];
	AUTO_CLOSE int fd = file_open_regular(path, &status, &ignored);

	return fd >= 0 && file_read_at(fd, path, 0, magic, sizeof(magic), &ignored) == 0 &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

int inputs_refuse_precious(const struct inputs *inputs, const char *path,
			   struct unspool_error *error)
{
	vector_for_each (input, &inputs->paths)
		if (path && is_same_file(strcmp(*input, "-") == 0 ? "/dev/stdin" : *input, path))
			return fail_usage(error,
					  "%s is also an input; choose another name for the output",
					  path);
	if (path && strcmp(path, "-") != 0 && is_archive(path))
		return fail_usage(
			error, "%s is an archive; remove it, or choose another name for the output",
			path);
	if (path && strcmp(path, "-") != 0 && is_recording(path))
		return fail_usage(
			error,
			"%s is a recording; remove it, or choose another name for the output",
			path);
	if (path && strcmp(path, "-") != 0 && is_elf(path))
		return fail_usage(error,
				  "%s is a program or library; remove it, or choose another name "
				  "for the output",
				  path);
	return 0;
}

int inputs_open_output(const struct inputs *inputs, const char *path, mode_t mode,
		       struct output *output, struct unspool_error *error)
{
	TRY(inputs_refuse_precious(inputs, path, error));
	TRY(output_open(output, path, mode, error));
	signals_guard_output(output);
	return 0;
}

int inputs_finish(struct inputs *inputs, int status, const struct unspool_error *error)
{
	progress_clear(&inputs->progress);
	filter_free(&inputs->filter);
	unspool_free(inputs->session);
	free(inputs->paths.items);
	free(inputs->binaries.items);
	if (status >= 0)
		return inputs->damaged ? EXIT_DAMAGED : EXIT_SUCCESS;
	/* Whoever read the output has seen enough. */
	if (error->system_errno == EPIPE)
		return EXIT_SUCCESS;
	say("%s", error->message);
	return status == UNSPOOL_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
