#include "formats/out/sink.h"
#include "unwind/cli/support/inputs.h"

#define ARGUMENT_LIMIT 12

enum {
	OPTION_NO_INLINE = 0x200,
	OPTION_NO_SYMBOLS,
	OPTION_ARGS,
};

struct unwind_command {
	struct inputs inputs;
	const char *output_path;
	struct sink sink;
	size_t inputs_left;
};

static const struct argp_option options[] = {
	{"format", 'f', "FORMAT", 0,
	 "text (the default), html, jsonl, folded, pprof or perf-script", 0},
	{"output", 'o', "FILE", 0, "Write to FILE, in the format that its extension suggests", 0},
	{"no-inline", OPTION_NO_INLINE, NULL, 0, "Give one frame for each real frame", 0},
	{"no-symbols", OPTION_NO_SYMBOLS, NULL, 0, "Give addresses only", 0},
	{"args", OPTION_ARGS, "N", 0,
	 "Give the first N (up to 12) arguments at a probe or system call", 0},

	{0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct unwind_command *command = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		inputs_attach(state, &command->inputs, 0);
		return 0;
	case 'f':
		command->sink.format = option_format(state, argument);
		return 0;
	case 'o':
		command->output_path = argument;
		return 0;
	case OPTION_NO_INLINE:
		command->inputs.options.flags |= UNSPOOL_NO_INLINE;
		return 0;

	case OPTION_ARGS:
		command->sink.argument_count =
			option_number(state, "--args", argument, ARGUMENT_LIMIT);
		return 0;
	case OPTION_NO_SYMBOLS:
		command->inputs.options.flags |= UNSPOOL_NO_SYMBOLS;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "INPUT...",
	.doc = "Print the stacks of recordings.\vExamples:\n"
	       "  unspool unwind app.spool\n"
	       "  unspool unwind app.spool -f folded --binaries build/ > app.folded",
	.children = inputs_children,
};

static int take_stack(void *context, const struct unspool_stack *stack, struct unspool_error *error)
{
	struct unwind_command *command = context;

	if (stack)
		return sink_add(&command->sink, stack, error);
	/* Before the summary, which on a terminal belongs after the stacks. */
	return --command->inputs_left ? sink_flush(&command->sink, error)
				      : sink_finish(&command->sink, error);
}

static int run(struct unwind_command *command, struct unspool_error *error)
{
	CLEANUP(output_close) struct output output = {0};

	if (!command->sink.format) {
		TRY(refuse_foreign_extension(command->output_path, error));
		command->sink.format =
			sink_format_of_path(command->output_path ?: "") ?: &text_format;
	}
	inputs_suit_format(&command->inputs, command->sink.format);
	TRY(inputs_open_output(&command->inputs, command->output_path, 0666, &output, error));
	if (command->sink.format->binary && isatty(output.fd))
		return fail_usage(
			error, "-f %s is not for a terminal; redirect it, or name a file with -o",
			command->sink.format->name);
	warn_of_foreign_extension(command->output_path, command->sink.format->name);
	command->inputs.streams_to_terminal =
		command->sink.format->write_stack && isatty(output.fd);
	command->sink.color = terminal_wants_color(output.fd);
	command->sink.fd = output.fd;
	command->sink.name = output.name;
	command->inputs_left = command->inputs.paths.count;
	vector_for_each (path, &command->inputs.paths)
		TRY(inputs_visit(&command->inputs, *path, take_stack, command, error));
	return output_commit(&output, error);
}

int command_unwind(int argc, char **argv)
{
	struct unwind_command command = {0};
	struct unspool_error error;
	int status = argp_parse(&argp, argc, argv, 0, NULL, &command) ? fail_memory(&error)
								      : run(&command, &error);

	sink_free(&command.sink);
	return inputs_finish(&command.inputs, status, &error);
}
