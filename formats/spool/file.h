/* Writes compressed chunks to a spool file. Several threads may write chunks at once. */
#ifndef FORMATS_SPOOL_FILE_H
#define FORMATS_SPOOL_FILE_H

#include "formats/base/buffer.h"
#include "formats/base/error.h"
#include "formats/spool/framing.h"

#include <zstd.h>

struct spool_file;

/* One thread's compression state. All zeroes is a new one, at zstd's default level of 3. */
struct spool_compressor {
	int level;
	ZSTD_CCtx *context;
	struct buffer frame;
};

/* fd and name, which is for messages, stay the caller's and must outlive the file. */
int spool_file_new(int fd, const char *name, struct spool_file **file, struct unspool_error *error);
void spool_file_free(struct spool_file *file);

/* Stands in for file_write, on whichever thread writes a chunk. */
typedef int spool_write_function(void *context, int fd, const char *name, const void *data,
				 size_t size, struct unspool_error *error);
void spool_file_write_through(struct spool_file *file, spool_write_function *write, void *context);

/* Goes on in a new, empty file. No attachment may be half written. */
void spool_file_restart(struct spool_file *file, int fd, const char *name);

/* Bytes written so far: in all, and for provisional samples. */
uint64_t spool_file_size(struct spool_file *file);
uint64_t spool_file_pending_size(struct spool_file *file);

/* Whether no chunk so far has findings. */
bool spool_file_is_blank(struct spool_file *file);

/*
 * Compresses and appends one chunk; the caller fills the label's kind, flags, sample count and
 * attachment. If the write fails, a seekable file is cut back to its last whole chunk and every
 * later write fails too.
 */
int spool_file_write(struct spool_file *file, struct spool_compressor *compressor,
		     struct spool_label label, const struct buffer *content,
		     struct unspool_error *error);

/*
 * Appends a file of `size` bytes, of which only `parts` are kept (their addresses are offsets) and
 * the rest reads as zeroes. A later attachment with the same key replaces an earlier ELF file, and
 * is laid over an earlier perf map or jitdump, so that a growing file can be sent piece by piece.
 */
int spool_file_attach(struct spool_file *file, struct spool_compressor *compressor,
		      const struct attachment_key *key, uint64_t size,
		      const struct unspool_span *parts, size_t part_count,
		      struct unspool_error *error);

void spool_compressor_free(struct spool_compressor *compressor);

/* Starts a record in a chunk's content, and returns what spool_record_end needs. */
size_t spool_record_begin(struct buffer *content, enum spool_record type);
void spool_record_end(struct buffer *content, size_t start);

#endif
