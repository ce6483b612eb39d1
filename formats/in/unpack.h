/*
 * Readers seek. These turn what can't be sought in into a nameless temporary file, in which runs of
 * zeroes take no disk. No name in an input is ever made on disk, and no program is run.
 */
#ifndef FORMATS_IN_UNPACK_H
#define FORMATS_IN_UNPACK_H

#include "formats/base/cursor.h"
#include "formats/base/file.h"

#define UNPACK_DEPTH_LIMIT 8

struct archive_entry;

/* The unpacking of one input, through all of its layers. */
struct unpacking {
	const char *name;
	uint64_t allowance; /* the bytes that may still come out */
	unsigned depth;	    /* the layers around what is being unpacked */
	size_t faults;	    /* how often data was cut or damaged; what came before is kept */
	char first_fault[128];
};

enum packing {
	PACKING_NONE,
	PACKING_COMPRESSED, /* gzip, zstd, xz, lz4 or bzip2 */
	PACKING_ARCHIVE,    /* tar or zip */
};

struct unpacking unpacking_start(const char *name, uint64_t packed_size);
/* Takes bytes from the allowance, or fails. */
int unpacking_spend(struct unpacking *unpacking, uint64_t size, struct unspool_error *error);

/* Returns the descriptor of a copy of all that a pipe gives. */
int unpack_copy(int fd, const char *name, struct unspool_error *error);

/* Returns the enum packing of a regular file. */
int unpack_recognize(int fd, const char *name, struct unspool_error *error);

/*
 * Replaces *fd with what is under all of its compression, and adds those layers to the depth.
 * Returns the enum packing of that. *fd stays the caller's to close, even after a failure.
 */
int unpack_compressed(struct unpacking *unpacking, int *fd, struct unspool_error *error);

/* A pass over an archive. It leaves the descriptor's position alone, so threads can share that. */
struct unpack_pass;

int unpack_pass_open(struct unpacking *unpacking, int fd, struct unpack_pass **pass,
		     struct unspool_error *error);
/* Returns 1 and an entry that is valid until the next call, or 0 at the end or at a fault. */
int unpack_pass_next(struct unpack_pass *pass, struct archive_entry **entry,
		     struct unspool_error *error);
/* Returns the descriptor of the last entry's content. */
int unpack_pass_extract(struct unpack_pass *pass, struct unspool_error *error);
void unpack_pass_close(struct unpack_pass **pass);

#endif
