/* What a recording says of the command line that it is of. */
#ifndef CAPTURE_TARGETS_COMMAND_TEXT_H
#define CAPTURE_TARGETS_COMMAND_TEXT_H

#include "capture/options.h"
#include "formats/base/buffer.h"
#include "formats/recording/event.h"

/*
 * Names the command that was given, or that of the only process named, with its arguments only if
 * they were asked for. `text` holds the string.
 */
int command_text_describe(const struct options *options, struct buffer *text,
			  struct recording *recording, struct unspool_error *error);

#endif
