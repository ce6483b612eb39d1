/*
 * The kernel doesn't report unmapping. So whenever a process's maps have doubled, they are compared
 * with /proc, and those that have gone are removed.
 */
#ifndef CAPTURE_SEQUENCE_MAP_SWEEPER_H
#define CAPTURE_SEQUENCE_MAP_SWEEPER_H

#include "capture/sequence/emitter.h"
#include "capture/system/proc.h"
#include "formats/base/table.h"

struct sweep {
	uint32_t pid;
	uint64_t version; /* of the maps that are judged */
	uint64_t due_ns;  /* when /proc had been read; earlier samples still need them */
	line_list live;	  /* without paths */
};

/* Set the first member, and zero the rest. */
struct map_sweeper {
	struct emitter *out;
	struct table limits; /* pid -> the count of maps that starts its next sweep */
	VECTOR(struct sweep) pending;
};

/* To be called when a thread's map has been written. */
int map_sweeper_consider(struct map_sweeper *sweeper, uint32_t pid, uint32_t tid,
			 struct unspool_error *error);

/* All events up to that time must have been written. */
int map_sweeper_advance(struct map_sweeper *sweeper, uint64_t until_ns,
			struct unspool_error *error);

void map_sweeper_free(struct map_sweeper *sweeper);

#endif
