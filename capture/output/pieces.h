/* The numbered files of a rotated recording: for out.spool, out.00000001.spool and so on. */
#ifndef CAPTURE_OUTPUT_PIECES_H
#define CAPTURE_OUTPUT_PIECES_H

#include "capture/output/destination.h"
#include "formats/base/vector.h"

struct piece {
	uint64_t number;
	uint64_t size, identity; /* the first of a stored one, the second of a finished one */
	bool is_blank;
};

/* Oldest first. */
typedef VECTOR(struct piece) piece_list;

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
	piece_list finished; /* with keep: those of this run that may yet be removed */
	piece_list stored;   /* with keep_size: all but the current one */
	uint64_t stored_size, removed_for_size;
};

/*
 * Opens the first piece, unpublished, and numbers it after any that exist. The pattern must outlive
 * the pieces, and they the output. Close both after a failure too.
 */
int pieces_open(struct pieces *pieces, const char *pattern, uint64_t keep, uint64_t keep_size,
		struct destination *output, struct unspool_error *error);

/* Closes the output, which must be complete, and opens it again as the next piece, unpublished. */
int pieces_next(struct pieces *pieces, struct destination *output, bool is_blank,
		struct unspool_error *error);

/*
 * Removes pieces until, with the current one, `keep` of this run remain and those of any run fit in
 * `keep_size`. Blank ones go first, and then the oldest. The last with findings always stays.
 */
int pieces_make_room(struct pieces *pieces, uint64_t current_size, bool is_blank,
		     struct unspool_error *error);

void pieces_close(struct pieces *pieces);

#endif
