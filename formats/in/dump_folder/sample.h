/* The one sample of a dump folder. */
#ifndef FORMATS_IN_DUMP_FOLDER_SAMPLE_H
#define FORMATS_IN_DUMP_FOLDER_SAMPLE_H

#include "formats/in/dump_folder/files.h"

/*
 * regs.txt: "name: hex" lines, or registers pasted from gdb or from a tombstone. Their names
 * tell which machines a dump folder may be from.
 */

struct dump_registers {
	uint16_t machine;	    /* the first of the next */
	unsigned machines;	    /* a bit for each, by its place in machine_at() */
	VECTOR(const char *) names; /* in lower case */
	VECTOR(uint64_t) values;
};

int dump_read_registers(struct reader *reader, struct dump_text *text,
			struct dump_registers *registers, struct unspool_error *error);

/* stack.data and stackN.data: an address, and then the memory from there. */

/* All zeroes is none. */
struct dump_stacks {
	VECTOR(struct blob) files;
	VECTOR(struct unspool_span) spans;
};

bool dump_is_stack_file(const char *name);
int dump_read_stacks(struct reader *reader, const struct dump_folder *folder,
		     const struct dump_registers *registers, struct dump_stacks *stacks,
		     struct unspool_error *error);
void dump_stacks_free(struct dump_stacks *stacks);

#endif
