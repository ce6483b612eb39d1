/* An output file that appears whole or not at all. */
#ifndef FORMATS_BASE_OUTPUT_H
#define FORMATS_BASE_OUTPUT_H

#include "formats/base/buffer.h"
#include "formats/base/error.h"

#include <limits.h>
#include <sys/types.h>

#define OUTPUT_SHARED 0666
#define OUTPUT_PRIVATE 0600 /* for whatever holds a recorded program's data */

struct output_access {
	mode_t mode;
	bool has_owner;
	uid_t user;
	gid_t group;
};

/* All zeroes is a closed one. */
struct output {
	int fd;
	const char *name; /* for messages */
	bool owns_fd;
	bool is_redirected;	     /* to an empty file that the caller's shell has made */
	struct output_access access; /* to be granted at the end, unless its mode is 0 */
	char path[PATH_MAX], temporary[PATH_MAX];
};

/*
 * NULL or "-" is standard output. A device, FIFO or /dev/fd/N is written to directly; anything else
 * is written beside the name that its path leads to, with the mode given less the umask. An
 * OUTPUT_SHARED one is private until it is committed, and then takes the permissions and owner of a
 * file that it replaces. The path must outlive the output.
 */
int output_open(struct output *output, const char *path, mode_t mode, struct unspool_error *error);

/* Likewise, but whatever is at the path is replaced, and no link there is followed. */
int output_open_replacement(struct output *output, const char *path, mode_t mode,
			    struct unspool_error *error);

/* Likewise, for a path that nobody else writes: what a killed run left beside it goes too. */
int output_open_alone(struct output *output, const char *path, mode_t mode,
		      struct unspool_error *error);

/* Makes it OUTPUT_PRIVATE after all. Call it before the data that calls for that is written. */
void output_keep_private(struct output *output);

/* Puts the file in its place, and closes the output. */
int output_commit(struct output *output, struct unspool_error *error);

/* Writes the content first, unless memory ran out in making it. */
int output_commit_with(struct output *output, const struct buffer *content,
		       struct unspool_error *error);

/* Removes whatever has not been committed. */
void output_close(struct output *output);

#endif
