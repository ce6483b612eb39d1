/* An output file that appears whole or not at all. */
#ifndef FORMATS_BASE_OUTPUT_H
#define FORMATS_BASE_OUTPUT_H

#include "formats/base/error.h"

#include <limits.h>

/* All zeroes is a closed one. */
struct output {
	int fd;
	const char *name; /* for messages */
	bool owns_fd;
	char path[PATH_MAX], temporary[PATH_MAX];
};

/*
 * NULL or "-" is standard output. A device, FIFO or /dev/fd/N is written to directly; anything else
 * is written beside the name that its path leads to, with the mode given less the umask. With a
 * mode of 0666, a file that is replaced hands on its permissions and owner. The path must outlive
 * the output.
 */
int output_open(struct output *output, const char *path, mode_t mode, struct unspool_error *error);

/* Likewise, but whatever is at the path is replaced, and no link there is followed. */
int output_open_replacement(struct output *output, const char *path, mode_t mode,
			    struct unspool_error *error);

/* Likewise, for a path that nobody else writes: what a killed run left beside it is replaced too.
 */
int output_open_alone(struct output *output, const char *path, mode_t mode,
		      struct unspool_error *error);

/* Puts the file in its place, and closes the output. */
int output_commit(struct output *output, struct unspool_error *error);

/* Removes whatever has not been committed. */
void output_close(struct output *output);

#endif
