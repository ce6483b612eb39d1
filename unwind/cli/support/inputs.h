/* What the commands of unspool share. */
#ifndef UNWIND_CLI_SUPPORT_INPUTS_H
#define UNWIND_CLI_SUPPORT_INPUTS_H

#include "formats/base/error.h"
#include "formats/base/output.h"
#include "formats/base/text.h"
#include "formats/base/vector.h"
#include "formats/out/sink.h"
#include "unwind/analysis/filter.h"
#include "unwind/cli/support/cut_advice.h"
#include "unwind/cli/support/extension.h"
#include "unwind/cli/support/terminal.h"
#include "unwind/unspool.h"

#include <argp.h>
#include <errno.h>
#include <inttypes.h>

enum exit_status {
	EXIT_DIFFERENT = 1, /* the same as EXIT_FAILURE */
	EXIT_USAGE = 2,
	EXIT_DAMAGED = 3,
};

/* Each takes its own name as argv[0], and returns the exit status. */
int command_unwind(int argc, char **argv);
int command_top(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_info(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_pack(int argc, char **argv);
int command_trim(int argc, char **argv);
int command_check(int argc, char **argv);
int command_batch(int argc, char **argv);
int command_merge(int argc, char **argv);
int command_crosscheck(int argc, char **argv);

/* The recordings named on the command line, and where to find their files. All zeroes is none. */
struct inputs {
	VECTOR(const char *) paths;
	size_t wanted; /* how many paths the command takes; 0 for any number */
	VECTOR(const char *) binaries;
	struct unspool_options options;
	struct filter filter;
	uint64_t accepted;	  /* by it, of the input last opened */
	uint64_t longest_cut;	  /* copy_length of its stacks that ended with stack_cut */
	bool streams_to_terminal; /* so that a progress bar would be in the way */
	struct progress progress;
	struct unspool *session; /* made on first need */
	bool damaged;		 /* part of some input was unreadable */
};

/*
 * A command's argp children, which take the arguments and the options of every command. Its parser
 * calls inputs_attach at ARGP_KEY_INIT.
 */
extern const struct argp_child inputs_children[];
void inputs_attach(struct argp_state *state, struct inputs *inputs, size_t wanted);

/* An option's decimal argument. Exits with a usage message unless it is from 0 to `most`. */
uint64_t option_number(struct argp_state *state, const char *option, const char *argument,
		       uint64_t most);

/* The format that -f names. Exits with a usage message if there is none. */
const struct sink_format *option_format(struct argp_state *state, const char *name);

bool is_same_file(const char *a, const char *b);

/* Makes inputs->session, unless it has been made. */
int inputs_start_session(struct inputs *inputs, struct unspool_error *error);
int inputs_open(struct inputs *inputs, const char *path, struct unspool_input **input,
		struct unspool_error *error);

/* As unspool_next, but skips what the filter refuses, clips waits, and shows progress. */
int inputs_next(struct inputs *inputs, struct unspool_input *input,
		const struct unspool_stack **stack, struct unspool_error *error);

/* Prints the input's closing summary, and notes any damage for the exit status. */
const struct unspool_summary *inputs_summarize(struct inputs *inputs, struct unspool_input *input);

typedef int stack_visitor(void *context, const struct unspool_stack *stack,
			  struct unspool_error *error);

/* Visits every stack of one input and then NULL, and prints its closing summary. */
int inputs_visit(struct inputs *inputs, const char *path, stack_visitor *visit, void *context,
		 struct unspool_error *error);

/* Fails if an output's path is that of an input, or of any recording, program or library. */
int inputs_refuse_precious(const struct inputs *inputs, const char *path,
			   struct unspool_error *error);

/* Checks that, and opens an output that a signal won't leave half-written. */
int inputs_open_output(const struct inputs *inputs, const char *path, mode_t mode,
		       struct output *output, struct unspool_error *error);

/* Sets the flags that leave out work whose results the format doesn't show. */
void inputs_suit_format(struct inputs *inputs, const struct sink_format *format);

/* Frees the inputs, prints the error if status is one, and returns the exit status. */
int inputs_finish(struct inputs *inputs, int status, const struct unspool_error *error);

/* For CLEANUP. */
static inline void input_close(struct unspool_input **input)
{
	unspool_close(*input);
}

/* A line on standard error, safe whatever text it quotes. */
#define say(...) text_print_line(stderr, "unspool: " __VA_ARGS__)

/* The first prints only what went wrong in reading; the second also how the stacks ended. */
void summary_print_warnings(const struct unspool_summary *summary);
void summary_print(const struct unspool_summary *summary, uint64_t longest_cut);

#endif
