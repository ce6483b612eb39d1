/* Copies a perf map or jitdump into the recording as it grows, in whole lines or records. */
#ifndef CAPTURE_RUNTIMES_JIT_JIT_COPY_H
#define CAPTURE_RUNTIMES_JIT_JIT_COPY_H

#include "formats/spool/file.h"

/* Set the key, and zero the rest. */
struct jit_copy {
	struct attachment_key key;
	uint64_t offset;    /* how far the file has been dealt with */
	uint64_t tail_hash; /* of the bytes just before that, to notice a rewritten file */
	uint64_t read, sent;
	bool is_from_v8;
};

/*
 * Sends the next piece of a file of `size` bytes, and returns whether more is ready. A rewritten
 * file is appended to what was sent before: in both formats, what comes later wins.
 */
int jit_copy_advance(struct jit_copy *copy, int fd, uint64_t size, struct spool_file *file,
		     struct spool_compressor *compressor, struct unspool_error *error);

#endif
