/* stack.data and stackN.data: an address, and then the memory from there. */
#ifndef FORMATS_IN_SNAPSHOT_STACKS_H
#define FORMATS_IN_SNAPSHOT_STACKS_H

#include "formats/in/snapshot/folder.h"
#include "formats/in/snapshot/registers.h"

/* All zeroes is none. */
struct snapshot_stacks {
	VECTOR(struct blob) files;
	VECTOR(struct unspool_span) spans;
};

bool snapshot_is_stack_file(const char *name);
int snapshot_read_stacks(struct reader *reader, const struct snapshot_folder *folder,
			 const struct snapshot_registers *registers, struct snapshot_stacks *stacks,
			 struct unspool_error *error);
void snapshot_stacks_free(struct snapshot_stacks *stacks);

#endif
