#include "unwind/analysis/exporter.h"
#include "unwind/cli/cli.h"

enum {
	OPTION_ARGS = 0x200,
	OPTION_VARS,
	OPTION_REGISTERS,
};

struct unwind_command {
	struct cli cli;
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
	default:
		return cli_option(key, argument, state);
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

	if (stack)
		return exporter_add(&command->exporter, stack, error);
	TRY(exporter_end_input(&command->exporter, command->cli.inputs.visited, error));
	/* Before the summary, which on a terminal belongs after the stacks. */
	return --command->inputs_left ? sink_flush(&command->exporter.sink, error)
				      : exporter_finish(&command->exporter, error);
}

static int run(struct unwind_command *command, struct unspool_error *error)
{
	struct cli *cli = &command->cli;
	struct exporter *exporter = &command->exporter;
	const bool wants_contents = exporter->shows_variables || exporter->shows_registers;

	if (!cli->format) {
		TRY(refuse_foreign_extension(cli->output_path, error));
		cli->format = sink_format_of_path(cli->output_path ?: "") ?: &text_format;
	}
	if (wants_contents && !cli->format->shows_contents)
		return fail_usage(error,
				  "%s cannot show --vars or --registers; use -f text or -f jsonl",
				  cli->format->name);
	TRY(inputs_expand_folders(&cli->inputs, error));
	inputs_suit_format(&cli->inputs, cli->format);
	TRY(cli_open_sink(cli, &exporter->sink, error));
	if (cli->format->shows_contents && (wants_contents || exporter->sink.argument_count))
		output_keep_private(&cli->output);
	cli->inputs.streams_to_terminal = cli->format->add && isatty(cli->output.fd);
	exporter->sink.color = terminal_wants_color(cli->output.fd);
	exporter->view.options = cli->inputs.view;
	TRY(exporter_begin(exporter, error));
	command->inputs_left = cli->inputs.paths.count;
	vector_for_each (path, &cli->inputs.paths)
		TRY(inputs_visit(&cli->inputs, *path, take_stack, command, error));
	if (cli->format == &folded_format)
		warn_of_mixed_units(&exporter->profile, "--event");
	return output_commit(&cli->output, error);
}

int command_unwind(int argc, char **argv)
{
	struct unwind_command command = {0};
	struct unspool_error error;
	int status = cli_parse(&argp, argc, argv, &command, &error) ?: run(&command, &error);

	exporter_free(&command.exporter);
	return cli_finish(&command.cli, status, &error);
}
