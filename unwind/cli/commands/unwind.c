#include "unwind/analysis/exporter.h"
#include "unwind/cli/commands/commands.h"
#include "unwind/cli/files/outputs.h"
#include "unwind/cli/options/input_options.h"

enum {
	OPTION_NO_INLINE = 0x200,
	OPTION_NO_SYMBOLS,
	OPTION_ARGS,
	OPTION_VARS,
	OPTION_REGISTERS,
};

struct unwind_command {
	struct inputs inputs;
	const char *output_path;
	struct exporter exporter;
	size_t inputs_left;
};

static const struct argp_option options[] = {
	{"format", 'f', "FORMAT", 0, "Write text, unless this names another", 0},
	{"output", 'o', "FILE", 0, "Write to FILE, in the format that its extension suggests", 0},
	{"no-inline", OPTION_NO_INLINE, NULL, 0, "Give one frame for each real frame", 0},
	{"no-symbols", OPTION_NO_SYMBOLS, NULL, 0, "Give addresses only", 0},
	{"args", OPTION_ARGS, "N", 0,
	 "Give the first N (up to 12) arguments at a probe or system call", 0},
	{"vars", OPTION_VARS, NULL, 0, "Give each frame's arguments and locals, from its DWARF", 0},
	{"registers", OPTION_REGISTERS, NULL, 0, "Give each frame's known registers", 0},
	{0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct unwind_command *command = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		viewed_inputs_attach(state, &command->inputs, 0);
		return 0;
	case 'f':
		command->exporter.sink.format = option_format(state, argument);
		return 0;
	case 'o':
		command->output_path = argument;
		return 0;
	case OPTION_NO_INLINE:
		command->inputs.options.flags |= UNSPOOL_NO_INLINE;
		return 0;
	case OPTION_VARS:
		command->exporter.shows_variables = true;
		return 0;
	case OPTION_REGISTERS:
		command->exporter.shows_registers = true;
		return 0;
	case OPTION_ARGS:
		command->exporter.sink.argument_count =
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
	.children = viewed_inputs_children,
	.help_filter = help_with_formats,
};

static int take_stack(void *context, const struct unspool_stack *stack, struct unspool_error *error)
{
	struct unwind_command *command = context;

	command->exporter.input = command->inputs.visited;
	if (stack)
		return exporter_add(&command->exporter, stack, error);
	TRY(exporter_end_input(&command->exporter, error));
	/* Before the summary, which on a terminal belongs after the stacks. */
	return --command->inputs_left ? sink_flush(&command->exporter.sink, error)
				      : exporter_finish(&command->exporter, error);
}

static int run(struct unwind_command *command, struct unspool_error *error)
{
	CLEANUP(output_close) struct output output = {0};

	if (!command->exporter.sink.format) {
		TRY(refuse_foreign_extension(command->output_path, error));
		command->exporter.sink.format =
			sink_format_of_path(command->output_path ?: "") ?: &text_format;
	}
	if ((command->exporter.shows_variables || command->exporter.shows_registers) &&
	    !command->exporter.sink.format->shows_contents)
		return fail_usage(error,
				  "%s cannot show --vars or --registers; use -f text or -f jsonl",
				  command->exporter.sink.format->name);
	TRY(inputs_expand_folders(&command->inputs, error));
	inputs_suit_format(&command->inputs, command->exporter.sink.format);
	TRY(open_sink_output(&command->inputs, command->output_path, &command->exporter.sink,
			     &output, error));
	if (command->exporter.sink.format->shows_contents &&
	    (command->exporter.shows_variables || command->exporter.shows_registers ||
	     command->exporter.sink.argument_count))
		output_keep_private(&output);
	command->inputs.streams_to_terminal =
		command->exporter.sink.format->add && isatty(output.fd);
	command->exporter.sink.color = terminal_wants_color(output.fd);
	command->exporter.view.options = command->inputs.view;
	TRY(exporter_begin(&command->exporter, error));
	command->inputs_left = command->inputs.paths.count;
	vector_for_each (path, &command->inputs.paths)
		TRY(inputs_visit(&command->inputs, *path, take_stack, command, error));
	if (command->exporter.sink.format == &folded_format)
		warn_of_mixed_units(&command->exporter.profile);
	return output_commit(&output, error);
}

int command_unwind(int argc, char **argv)
{
	struct unwind_command command = {0};
	struct unspool_error error;
	int status = argp_parse(&argp, argc, argv, 0, NULL, &command) ? fail_memory(&error)
								      : run(&command, &error);

	exporter_free(&command.exporter);
	return inputs_finish(&command.inputs, status, &error);
}
