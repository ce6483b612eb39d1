/* Folded stacks, as ours and other tools write them: names joined by semicolons, and a count. */
#ifndef UNWIND_PROFILE_FOLDED_READER_H
#define UNWIND_PROFILE_FOLDED_READER_H

#include "formats/base/buffer.h"
#include "unwind/profile/profile.h"

#define FOLDED_FILE_LIMIT (16384 * MIB)

/* Appends any file's bytes, within the limit. "-" is standard input. */
int folded_read_text(const char *path, struct buffer *text, struct unspool_error *error);

/*
 * Adds each line to a profile, from which the folded writer gives the same line again. Blank lines
 * and comments are skipped. `events`, unless NULL, are those whose bare names may start a line.
 */
int folded_read_file(struct profile *profile, const profile_events *events, const char *path,
		     struct unspool_error *error);

#endif
