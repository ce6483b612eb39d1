/* Opens an output, unless that would destroy something or mislead. */
#ifndef UNWIND_CLI_FILES_OUTPUTS_H
#define UNWIND_CLI_FILES_OUTPUTS_H

#include "formats/base/error.h"
#include "formats/base/output.h"
#include "unwind/cli/files/inputs.h"

/* Keeps an output from posing as what its file's name suggests. Letter case never matters. */

bool has_json_extension(const char *path);

/* Fails for the name of a picture or of a recording. The path may be NULL. */
int refuse_foreign_extension(const char *path, struct unspool_error *error);

/* Makes the signals that end the program leave no half-written output behind. */

/* A file size limit becomes a write error. A mapped file that shrinks is named, and ends us. */
void signals_report_file_faults(void);

/* Removes this output's temporary file if a signal ends the program. Only the last one counts. */
void signals_guard_output(const struct output *output);

/* Checking and opening. */

/* Fails if an output's path is that of an input, or of any recording, program or library. */
int refuse_precious(const struct inputs *inputs, const char *path, struct unspool_error *error);

/*
 * Checks that, and opens an output that a signal won't leave half-written. Warns of an extension
 * that doesn't belong to the format that is written. The path may be NULL.
 */
int open_output(const struct inputs *inputs, const char *path, const char *format, mode_t mode,
		struct output *output, struct unspool_error *error);

/* For folded stacks, whose readers add all lines up. */
void warn_of_mixed_units(const struct profile *profile, const char *option);

#endif
