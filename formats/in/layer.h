/*
 * An input as a stack of layers, each of which unpacks the one below only as far as it is read. So
 * the first bytes of whatever is inside can be seen at no cost. No program is run.
 */
#ifndef FORMATS_IN_LAYER_H
#define FORMATS_IN_LAYER_H

#include "formats/base/file.h"

/* A nameless file in $TMPDIR that is written from start to end. Runs of zeroes take no disk. */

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

#define LAYER_LIMIT 8

/* The unpacking of one input, through all of its layers. */
struct unpacking {
	const char *name;
	uint64_t packed_size; /* as far as it is known */
	uint64_t packed_read; /* what has been read of that */
	uint64_t spent;	      /* the bytes that have come out */
	size_t faults;	      /* how often data was cut or damaged; what came before is kept */
	char first_fault[128];
};

enum packing {
	PACKING_NONE,
	PACKING_COMPRESSED, /* gzip, zstd, xz, lz4 or bzip2 */
	PACKING_TAR,
	PACKING_ZIP,
};

/* Counts bytes against the limit on what may come out, or fails. */
int unpacking_spend(struct unpacking *unpacking, uint64_t size, struct unspool_error *error);
void unpacking_note_fault(struct unpacking *unpacking, const char *reason);

struct layer;

/* A stack of layers, or the upper part of one. With no top, and nothing borrowed, it is empty. */
struct layers {
	struct unpacking *unpacking;
	struct layer *top;
	const struct layer *borrowed; /* the highest that is another's to close */
};

/*
 * Puts a regular file or a pipe on top, in the place of the layer that it is a copy of, if any. The
 * descriptor is duplicated. A file's position is left alone, so threads can share it.
 */
int layers_add_file(struct layers *layers, int fd, struct unspool_error *error);
/* Returns the enum packing of the top layer. */
int layers_packing(struct layers *layers, struct unspool_error *error);
/* Adds a layer for each compression. Returns the enum packing of what is under them. */
int layers_decompress(struct layers *layers, struct unspool_error *error);
/* Adds a layer for the members of that archive. A zip file must be one that layers_file gives. */
int layers_enter(struct layers *layers, struct unspool_error *error);
/* For adding layers that are closed before these. */
static inline struct layers layers_borrow(const struct layers *layers)
{
	return (struct layers){layers->unpacking, layers->top, layers->top};
}
void layers_close(struct layers *layers);

/* The rest are about the top layer. */

/* The descriptor of the regular file that it is, or -1. */
int layers_file(const struct layers *layers);
struct timespec layers_modified(const struct layers *layers);
/* Its first 512 bytes, once layers_decompress has looked at them. */
struct cursor layers_head(const struct layers *layers);

/*
 * Returns 1 and the next bytes, which are valid until the next call, or 0 at the end or at a fault.
 * `hole` may be NULL; if not, it is given the number of zeroes that come before them.
 */
int layers_read(struct layers *layers, uint64_t *hole, struct cursor *bytes,
		struct unspool_error *error);
/* Reads on to the end, so that a fault there is noted, unless that is further than `limit`. */
int layers_skim(struct layers *layers, uint64_t limit, struct unspool_error *error);

/* Moves on to an archive's next member. Returns as layers_read does. */
int layers_next_member(struct layers *layers, struct unspool_error *error);

/* The texts last until the next member. */
struct layer_member {
	const char *name;			   /* NULL if the locale can't express it */
	const char *hard_target, *symbolic_target; /* of a link, or NULL */
	bool is_file;
};

struct layer_member layers_member(const struct layers *layers);

/*
 * Before it is read, the first has all that will be read of it copied. The second gives the copy's
 * descriptor, or -1 if that was given up for growing far larger than the input.
 */
void layers_start_copy(struct layers *layers);
int layers_take_copy(struct layers *layers, int *fd, struct unspool_error *error);

/* Readers seek. These turn the top layer of an input into a file, and return its descriptor. */

/*
 * Filler past the end that the content claims for itself is left out, as a fault. Filler before
 * that may take half of the room in $TMPDIR.
 */
int unpack_content(struct layers *layers, struct unspool_error *error);

/*
 * For what doesn't start as any recording. Only its head is kept, unless a spool file's chunk comes
 * as soon as that of a damaged one may.
 */
int unpack_from_chunk(struct layers *layers, struct unspool_error *error);

#endif
