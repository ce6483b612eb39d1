/*
 * What all commands share. Each has a struct that starts with a struct cli, and an argp whose
 * parser is cli_option or passes it the keys that are not its own.
 *
 *	int status = cli_parse(&argp, argc, argv, &command, &error) ?: run(&command, &error);
 *
 *	return cli_finish(&command.cli, status, &error);
 *
 * To add a command: write it so in commands/, declare it below, and list it in main.c.
 */
#ifndef UNWIND_CLI_CLI_H
#define UNWIND_CLI_CLI_H

#include "unwind/cli/files/outputs.h"
#include "unwind/cli/options.h"

/* cli_option knows these keys, 'o' and 'f'. A command lists those that it takes. */
enum {
	OPTION_JSON = 0x180,
	OPTION_NO_INLINE,
	OPTION_NO_SYMBOLS,
};

struct cli {
	struct inputs inputs;	 /* first, so that argp's children can be given the whole */
	const char *output_path; /* or NULL */
	const struct sink_format *format; /* or NULL */
	bool is_json;

	struct output output;
	struct buffer out; /* for a command that gathers its output before it writes */
};

error_t cli_option(int key, char *argument, struct argp_state *state);

/* Exits with a message if the command is misused. */
int cli_parse(const struct argp *argp, int argc, char **argv, void *command,
	      struct unspool_error *error);

/* Opens the output as by open_output. */
int cli_open(struct cli *cli, const char *format, mode_t mode, struct unspool_error *error);

/* The same for a sink, which gets the output and cli->format. A terminal gets no binary data. */
int cli_open_sink(struct cli *cli, struct sink *sink, struct unspool_error *error);

/* As inputs_finish. It removes an output that has not been committed. */
int cli_finish(struct cli *cli, int status, const struct unspool_error *error);

/* The commands. Each takes its own name as argv[0], and returns the exit status. */
int command_unwind(int argc, char **argv);
int command_top(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_crashes(int argc, char **argv);
int command_info(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_pack(int argc, char **argv);
int command_trim(int argc, char **argv);
int command_check(int argc, char **argv);
int command_batch(int argc, char **argv);
int command_merge(int argc, char **argv);
int command_crosscheck(int argc, char **argv);

#endif
