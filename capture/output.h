/*
 * Where a recording goes. A file is written under a temporary name until recording has begun, so
 * that a failed start disturbs nothing.
 */
#ifndef CAPTURE_OUTPUT_H
#define CAPTURE_OUTPUT_H

#include "formats/base/error.h"

struct output {
	int fd;		  /* -1 when closed */
	const char *name; /* for messages */
	char *temporary;  /* NULL once published, and for a stream */
	char *kept;	  /* the new name of the file that was in the way, or NULL */
};

/* "-" is standard output. The path must outlive the output. Close it after a failure too. */
int output_open(struct output *output, const char *path, struct unspool_error *error);

/* Gives the file its name. One that had that name gets the first free of NAME.old, NAME.old.2... */
int output_publish(struct output *output, struct unspool_error *error);

/* Removes a file that was never published. */
void output_close(struct output *output);

#endif
