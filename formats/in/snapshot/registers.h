/*
 * regs.txt: "name: hex" lines, or registers pasted from gdb or from a tombstone. Their names
 * tell which machines a snapshot may be from.
 */
#ifndef FORMATS_IN_SNAPSHOT_REGISTERS_H
#define FORMATS_IN_SNAPSHOT_REGISTERS_H

#include "formats/in/snapshot/text.h"

struct snapshot_registers {
	uint16_t machine;	    /* the first of the next */
	unsigned machines;	    /* a bit for each, by its place in machine_at() */
	VECTOR(const char *) names; /* in lower case */
	VECTOR(uint64_t) values;
};

int snapshot_read_registers(struct reader *reader, struct snapshot_text *text,
			    struct snapshot_registers *registers, struct unspool_error *error);

#endif
