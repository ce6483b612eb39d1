/*
 * A string constant is often on a page that its process has not touched yet, where BPF can't read
 * it. It is then read from the program or library that holds it.
 */
#ifndef CAPTURE_SEQUENCE_LITERALS_H
#define CAPTURE_SEQUENCE_LITERALS_H

#include "bpf/wire.h"
#include "formats/base/arena.h"
#include "formats/base/error.h"

/* All zeroes is an empty one. */
struct literals {
	struct table paths; /* by hash of inode and size */
	struct arena arena;
	struct unspool_string strings[WIRE_ARGUMENT_LIMIT];
	char texts[WIRE_ARGUMENT_LIMIT][WIRE_STRING_SIZE];
};

/* Takes note of a file that a process has mapped. */
int literals_add_file(struct literals *literals, uint32_t pid, const char *path,
		      struct unspool_error *error);

/*
 * Reads each of the sample's strings that has no text from its place, or else drops it. The result
 * lasts until the next call.
 */
void literals_fill(struct literals *literals, struct unspool_sample *sample,
		   const struct wire_literal *places);

void literals_free(struct literals *literals);

#endif
