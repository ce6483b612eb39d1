/* The numbered files of a rotated recording: for out.spool, out.00000001.spool and so on. */
#ifndef CAPTURE_OUTPUT_PIECES_H
#define CAPTURE_OUTPUT_PIECES_H

#include "capture/output/destination.h"
#include "formats/base/vector.h"

struct finished_piece {
	uint64_t number, identity;
};

struct stored_piece {
	uint64_t number, size;
};

/* All zeroes is a closed one. */
struct pieces {
	const char *pattern; /* what -o said */
	size_t stem_length;  /* of the part before the number */
	uint64_t keep;	     /* 0 for all */
	uint64_t keep_size;  /* likewise */
	uint64_t number;     /* of the current piece */
	char *name;	     /* of the current piece */
	uint64_t found;	     /* how many an earlier run had left */
	uint64_t started, removed;
	VECTOR(struct finished_piece) finished; /* those that may yet be removed, oldest first */
	VECTOR(struct stored_piece)
	stored; /* with keep_size: all but the current one, newest first */
	uint64_t stored_size, removed_for_size;
};

/*
 * Opens the first piece, unpublished, and numbers it after any that exist. The pattern must outlive
 * the pieces, and they the output. Close both after a failure too.
 */
int pieces_open(struct pieces *pieces, const char *pattern, uint64_t keep, uint64_t keep_size,
		struct destination *output, struct unspool_error *error);

/* Closes the output, which must be complete, and opens it again as the next piece, unpublished. */
int pieces_next(struct pieces *pieces, struct destination *output, struct unspool_error *error);

/* Removes the oldest pieces of this run, so that with the current one `keep` remain. */
int pieces_prune(struct pieces *pieces, struct unspool_error *error);

/* Removes the oldest pieces of any run, so that with the current one they fit in `keep_size`. */
int pieces_make_room(struct pieces *pieces, uint64_t current_size, struct unspool_error *error);

void pieces_close(struct pieces *pieces);

#endif
