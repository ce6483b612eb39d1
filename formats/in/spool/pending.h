/*
 * Keeps track of the provisional samples of waits and calls. Those that nothing has settled by the
 * end of the file were under way when it was last written to, and are read then.
 */
#ifndef FORMATS_IN_SPOOL_PENDING_H
#define FORMATS_IN_SPOOL_PENDING_H

#include "formats/in/spool/chunks.h"

struct pending_chunk {
	struct spool_chunk chunk;
	uint64_t until_ns; /* how long its unsettled samples are known to have lasted */
	bool is_needed;
};

/* All zeroes is an empty one. */
struct spool_pending {
	VECTOR(struct pending_chunk) chunks;
	struct table places; /* ID -> one more than the index of the last chunk that has it */
	size_t ended;	     /* chunks that later progress says nothing about */
	uint64_t progress_ns;
	size_t taken;
};

/* Takes each sound chunk that is not of events. Only one of pending samples has content. */
int spool_pending_add(struct spool_pending *pending, struct reader *reader,
		      const struct spool_chunk *chunk, const struct buffer *content,
		      struct unspool_error *error);

static inline void spool_pending_settle(struct spool_pending *pending, uint64_t id)
{
	table_remove(&pending->places, id);
}

/* Where records may be missing or a recording ends: nothing is known to have lasted past here. */
void spool_pending_break(struct spool_pending *pending);

/* At the file's end. If it was finished, leaves out what another of the inputs goes on with.
 */
int spool_pending_close(struct spool_pending *pending, const struct reader *reader,
			bool is_finished, struct unspool_error *error);

/* Then gives the chunks to read again, and NULL after the last. */
const struct spool_chunk *spool_pending_next(struct spool_pending *pending);

/* Makes a sample of that chunk last until the end. False if it is to be left out. */
bool spool_pending_complete(struct spool_pending *pending, struct event *event);

void spool_pending_free(struct spool_pending *pending);

#endif
