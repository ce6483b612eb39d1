#include "unwind/cli/cli.h"

error_t cli_option(int key, char *argument, struct argp_state *state)
{
	struct cli *cli = state->input;

	if (key == ARGP_KEY_INIT && state->child_inputs)
		state->child_inputs[0] = cli;
	else if (key == 'o')
		cli->output_path = argument;
	else if (key == 'f')
		cli->format = option_format(state, argument);
	else if (key == OPTION_JSON)
		cli->is_json = true;
	else if (key == OPTION_NO_INLINE)
		cli->inputs.options.flags |= UNSPOOL_NO_INLINE;
	else if (key == OPTION_NO_SYMBOLS)
		cli->inputs.options.flags |= UNSPOOL_NO_SYMBOLS;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

int cli_parse(const struct argp *argp, int argc, char **argv, void *command,
	      struct unspool_error *error)
{
	return argp_parse(argp, argc, argv, 0, NULL, command) ? fail_memory(error) : 0;
}

int cli_open(struct cli *cli, const char *format, mode_t mode, struct unspool_error *error)
{
	return open_output(&cli->inputs, cli->output_path, format, mode, &cli->output, error);
}

int cli_open_sink(struct cli *cli, struct sink *sink, struct unspool_error *error)
{
	TRY(cli_open(cli, cli->format->name, OUTPUT_SHARED, error));
	if (cli->format->binary && isatty(cli->output.fd))
		return fail_usage(
			error, "-f %s is not for a terminal; redirect it, or name a file with -o",
			cli->format->name);
	sink->format = cli->format;
	sink->output = &cli->output;
	return 0;
}

int cli_finish(struct cli *cli, int status, const struct unspool_error *error)
{
	output_close(&cli->output);
	buffer_free(&cli->out);
	return inputs_finish(&cli->inputs, status, error);
}
