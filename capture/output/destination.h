/*
 * Where a recording goes. A file is written under a temporary name until recording has begun, so
 * that a failed start disturbs nothing.
 */
#ifndef CAPTURE_OUTPUT_DESTINATION_H
#define CAPTURE_OUTPUT_DESTINATION_H

#include "formats/spool/file.h"

struct destination {
	int fd;		  /* -1 when closed */
	const char *name; /* for messages */
	char *temporary;  /* NULL once published, and for a stream */
	char *kept;	  /* the new name of the file that was in the way, or NULL */
	bool is_file;	  /* the recorder made it */
	bool restored;	  /* it was deleted, and has been written again */
	char *moved;	  /* the name that something else has given it, or NULL */
};

/* "-" is standard output. The path must outlive the output. Close it after a failure too. */
int destination_open(struct destination *output, const char *path, struct unspool_error *error);

/* Gives the file its name. One that had that name gets the first free of NAME.old, NAME.old.2... */
int destination_publish(struct destination *output, struct unspool_error *error);

/*
 * Once nothing more is to be written, finds out whether a published file still has its name. One
 * that was deleted, as by a recorded `make clean`, is written again.
 */
int destination_settle(struct destination *output, struct unspool_error *error);

/* Removes a file that was never published. */
void destination_close(struct destination *output);

/*
 * For a pipe or socket whose reader may be slow; the context is a waiter. Waits for as long as the
 * reader takes, until a signal asks the recorder to stop. From then on it fails if the reader takes
 * nothing for two seconds, or on a second signal.
 */
spool_write_function stream_write;

#endif
