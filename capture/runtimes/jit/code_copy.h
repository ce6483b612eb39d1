/*
 * Copies generated code that keeps no frame pointer out of a process, so that its instructions can
 * be read. Only small maps that can't be written are taken, as others change without notice.
 */
#ifndef CAPTURE_RUNTIMES_JIT_CODE_COPY_H
#define CAPTURE_RUNTIMES_JIT_CODE_COPY_H

#include "formats/base/table.h"
#include "formats/spool/file.h"

/* Set the key, and zero the rest. */
struct code_copy {
	struct attachment_key key;
	uint64_t changed_ns; /* set it at the first new map since the last look; or 0 */
	unsigned looks;
	struct table contents; /* a hash, by address */
	struct buffer records;
	size_t sent; /* of those; clear it for a new file */
};

/* Whether any function in the bytes sets up a frame pointer. */
bool code_keeps_frame_pointer(const uint8_t *bytes, size_t size);

/* Looks at the process if its maps have changed. */
int code_copy_take(struct code_copy *copy, struct unspool_error *error);
int code_copy_send(struct code_copy *copy, struct spool_file *file,
		   struct spool_compressor *compressor, struct unspool_error *error);
void code_copy_free(struct code_copy *copy);

#endif
