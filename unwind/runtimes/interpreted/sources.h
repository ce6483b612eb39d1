/* The named frames that the objects of chains decode to. For one thread at a time. */
#ifndef UNWIND_RUNTIMES_INTERPRETED_SOURCES_H
#define UNWIND_RUNTIMES_INTERPRETED_SOURCES_H

#include "formats/base/arena.h"
#include "formats/runtimes/interpreter.h"

/* Set the first member, and zero the rest. */
struct sources {
	uint32_t flags;	     /* enum unspool_flags */
	struct table frames; /* by object and position */
	struct arena frame_arena;
	struct table maps; /* by file */
	struct strings strings;
	struct interpreted_place place;
};

/*
 * These fill in all of a frame but its pc, with strings that last as the sources do. False if
 * memory ran out.
 */

/* The function is NULL if the object doesn't give it. */
bool sources_decode(struct sources *sources, const struct interpreter *interpreter,
		    uint64_t version, const struct chain_frame *from, struct unspool_frame *frame);
/* One that stands for frames which can't be given, such as "[python: unreadable]". */
bool sources_mark(struct sources *sources, const struct interpreter *interpreter,
		  const char *reason, struct unspool_frame *frame);

void sources_free(struct sources *sources);

#endif
