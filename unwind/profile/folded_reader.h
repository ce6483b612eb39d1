/* Folded stacks, as ours and other tools write them: names joined by semicolons, and a count. */
#ifndef UNWIND_PROFILE_FOLDED_READER_H
#define UNWIND_PROFILE_FOLDED_READER_H

#include "formats/base/buffer.h"
#include "unwind/profile/profile.h"

#define FOLDED_FILE_LIMIT (16384 * MIB)

/*
 * Adds each line to a profile, from which the folded writer gives the same line again. The text is
 * changed. Blank lines and those that start with "# " are skipped.
 */
int folded_read(struct profile *profile, char *text, const char *name, struct unspool_error *error);

/* "-" is standard input. The first appends any file's bytes, within the limit. */
int folded_read_text(const char *path, struct buffer *text, struct unspool_error *error);
int folded_read_file(struct profile *profile, const char *path, struct unspool_error *error);

#endif
