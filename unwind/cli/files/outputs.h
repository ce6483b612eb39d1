/* Opens an output, unless that would destroy something. */
#ifndef UNWIND_CLI_FILES_OUTPUTS_H
#define UNWIND_CLI_FILES_OUTPUTS_H

#include "formats/base/output.h"
#include "unwind/cli/files/inputs.h"

bool is_same_file(const char *a, const char *b);

/* Fails if an output's path is that of an input, or of any recording, program or library. */
int refuse_precious(const struct inputs *inputs, const char *path, struct unspool_error *error);

/* Checks that, and opens an output that a signal won't leave half-written. */
int open_output(const struct inputs *inputs, const char *path, mode_t mode, struct output *output,
		struct unspool_error *error);

/* The same for a sink, which gets the descriptor. It refuses to write binary data to a terminal. */
int open_sink_output(const struct inputs *inputs, const char *path, struct sink *sink,
		     struct output *output, struct unspool_error *error);

/* For folded stacks, whose readers add all lines up. */
void warn_of_mixed_units(const struct profile *profile);

#endif
