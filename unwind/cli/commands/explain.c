#include "formats/base/file.h"
#include "formats/base/output.h"
#include "unwind/cli/commands/commands.h"
#include "unwind/cli/console/summary.h"
#include "unwind/cli/options/input_options.h"

#define OPTION_SAMPLE 0x200

struct explain_command {
	struct inputs inputs;
	uint64_t index;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct explain_command *command = state->input;

	if (key == ARGP_KEY_INIT)
		inputs_attach(state, &command->inputs, 1);
	else if (key == OPTION_SAMPLE)
		command->index = option_number(state, "--sample", argument, UINT64_MAX);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{"sample", OPTION_SAMPLE, "N", 0,
			 "The sample, counted from 0 as `unspool unwind' numbers them", 0},
			{0}},
	.parser = parse_option,
	.args_doc = "INPUT",
	.doc = "Show each step of one sample's unwind: the module, the rule, the words read, and "
	       "why it stopped.\vExample:\n"
	       "  unspool explain app.spool --sample 12",
	.children = inputs_children,
};

static int run(struct explain_command *command, struct unspool_error *error)
{
	CLEANUP(input_close) struct unspool_input *input = NULL;
	CLEANUP(output_close) struct output output = {0};
	const struct unspool_stack *stack;
	const char *text;
	int status;

	if (command->inputs.options.engine != UNSPOOL_ENGINE_NATIVE)
		return fail_usage(error, "only the native engine can explain its steps");
	command->inputs.options.flags |=
		UNSPOOL_NO_FRAMES | UNSPOOL_NO_INLINE | UNSPOOL_NO_LINES | UNSPOOL_NATIVE_ONLY;
	TRY(inputs_open(&command->inputs, command->inputs.paths.items[0], &input, error));
	do
		TRY(status = inputs_next(&command->inputs, input, &stack, error));
	while (status && stack->index < command->index);
	progress_clear(&command->inputs.progress);
	if (status) {
		TRY(unspool_explain(stack, &text, error));
		/* It gives the words that were read. */
		TRY(output_open(&output, NULL, OUTPUT_PRIVATE, error));
		TRY(file_write(output.fd, output.name, text, strlen(text), error));
	}

	const struct unspool_summary *summary = unspool_summarize(input);

	summary_print_warnings(summary);
	command->inputs.damaged = summary->damaged;
	if (!status && command->index < summary->samples)
		return fail(error, "%s: no sample from number %" PRIu64 " on passes the filters",
			    summary->name, command->index);
	return status ? 0
		      : fail(error,
			     "%s has no sample %" PRIu64 "; it has %" PRIu64 ", counted from 0",
			     summary->name, command->index, summary->samples);
}

int command_explain(int argc, char **argv)
{
	struct explain_command command = {0};
	struct unspool_error error;
	int status = argp_parse(&argp, argc, argv, 0, NULL, &command) ? fail_memory(&error)
								      : run(&command, &error);

	return inputs_finish(&command.inputs, status, &error);
}
