/* A manifest has a line for each input. Sorted, it is the same however the inputs were shared out.
 */
#ifndef UNWIND_CLI_BATCH_MANIFEST_H
#define UNWIND_CLI_BATCH_MANIFEST_H

#include "formats/base/output.h"
#include "unwind/cli/files/inputs.h"

/* Writes the lines in order and commits the output. The text is cut up on the way. */
int manifest_write(struct buffer *text, struct output *output, struct unspool_error *error);

#endif
