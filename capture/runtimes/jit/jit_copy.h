/* Copies what a JIT compiler leaves into the recording as it grows: its code, and its files. */
#ifndef CAPTURE_RUNTIMES_JIT_JIT_COPY_H
#define CAPTURE_RUNTIMES_JIT_JIT_COPY_H

#include "formats/base/table.h"
#include "formats/spool/file.h"

/*
 * Copies generated code that keeps no frame pointer out of a process, so that its instructions can
 * be read. Only small maps that can't be written are taken, as others change without notice.
 * Set the key, and zero the rest.
 */
struct code_copy {
	struct attachment_key key;
	uint64_t changed_ns; /* set it at the first new map since the last look; or 0 */
	unsigned looks;
	struct table contents; /* a hash, by address */
	struct buffer records;
	size_t sent; /* of those; clear it for a new file */
};

/* Looks at the process if its maps have changed. */
int code_copy_take(struct code_copy *copy, struct unspool_error *error);
int code_copy_send(struct code_copy *copy, struct spool_file *file,
		   struct spool_compressor *compressor, struct unspool_error *error);
void code_copy_free(struct code_copy *copy);

/* Of a perf map or jitdump, in whole lines or records. Set the key, and zero the rest. */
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
