/*
 * Where a recording goes. A file is written under a temporary name until recording has begun, so
 * that a failed start disturbs nothing.
 */
#ifndef CAPTURE_DESTINATION_H
#define CAPTURE_DESTINATION_H

#include "formats/base/error.h"

struct destination {
	int fd;		  /* -1 when closed */
	const char *name; /* for messages */
	char *temporary;  /* NULL once published, and for a stream */
	char *kept;	  /* the new name of the file that was in the way, or NULL */
};

/* "-" is standard output. The path must outlive the output. Close it after a failure too. */
int destination_open(struct destination *output, const char *path, struct unspool_error *error);

/* Gives the file its name. One that had that name gets the first free of NAME.old, NAME.old.2... */
int destination_publish(struct destination *output, struct unspool_error *error);

/* Removes a file that was never published. */
void destination_close(struct destination *output);

#endif
