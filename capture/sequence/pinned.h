/*
 * The files that a process can't unload: its program, and the libraries that this needs, directly
 * or not. They stay where they are however many records of maps are lost.
 */
#ifndef CAPTURE_SEQUENCE_PINNED_H
#define CAPTURE_SEQUENCE_PINNED_H

#include "capture/system/proc.h"
#include "formats/base/table.h"

/* Starts as all zeroes. */
struct pinned_cache {
	struct table links; /* by a file's device, inode and path */
};

/* Leaves only those of a thread's executable maps that show such a file, or the vDSO. */
int pinned_select(struct pinned_cache *cache, uint32_t tid, line_list *lines,
		  struct unspool_error *error);

void pinned_cache_free(struct pinned_cache *cache);

#endif
