/* A nameless file in $TMPDIR that is written from start to end. Runs of zeroes take no disk. */
#ifndef FORMATS_IN_TEMPORARY_H
#define FORMATS_IN_TEMPORARY_H

#include "formats/base/cursor.h"
#include "formats/base/file.h"

/* With a descriptor of -1 and no size, it is a new one. */
struct temporary {
	int fd;
	uint64_t size, written; /* the first with the holes */
};

/* `name` is that of the input, for messages. Adding to `size` makes a hole. */
int temporary_add(struct temporary *file, const char *name, struct cursor bytes,
		  struct unspool_error *error);

/* Returns the descriptor, which is then the caller's. */
int temporary_finish(struct temporary *file, const char *name, struct timespec modified,
		     struct unspool_error *error);

void temporary_close(struct temporary *file);

#endif
