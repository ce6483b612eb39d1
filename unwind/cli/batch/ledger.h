/*
 * What a batch remembers of each input that it has done: all that the result depends on, its line
 * of the manifest, and its folded stacks. It is written after the result, so it vouches for it.
 */
#ifndef UNWIND_CLI_BATCH_LEDGER_H
#define UNWIND_CLI_BATCH_LEDGER_H

#include "formats/base/buffer.h"
#include "formats/base/error.h"
#include "unwind/unspool.h"

/* All zeroes is an empty one. */
struct ledger {
	struct buffer content;
	const char *manifest_line;
	bool damaged;
	char *stacks;
};

/* Appends all that comes before the stacks. `stamp` stands for the input, options and version. */
int ledger_begin(struct buffer *out, struct unspool *session, uint64_t stamp,
		 const char *manifest_line, const struct unspool_summary *summary,
		 struct unspool_error *error);

/* Returns 1 if the file is there and has the stamp. With a session, its modules' files must also be
 * as they were. */
int ledger_read(struct ledger *ledger, const char *path, uint64_t stamp, struct unspool *session,
		struct unspool_error *error);

void ledger_free(struct ledger *ledger);

#endif
