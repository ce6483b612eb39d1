/*
 * The files that a process can't unload: its program, and the libraries that this needs, directly
 * or not. They stay where they are however many records of maps are lost.
 */
#ifndef CAPTURE_SEQUENCE_LINKED_FILES_H
#define CAPTURE_SEQUENCE_LINKED_FILES_H

#include "capture/system/proc.h"
#include "formats/base/table.h"

/* Starts as all zeroes. */
struct linked_files {
	struct table links; /* by a file's device, inode and path */
};

/* Leaves only those of a thread's executable maps that show such a file, or the vDSO. */
int linked_files_select(struct linked_files *cache, uint32_t tid, line_list *lines,
			struct unspool_error *error);

void linked_files_free(struct linked_files *cache);

#endif
