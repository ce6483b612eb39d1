#include "formats/in/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <zlib.h>

#define PIECE_SIZE (128 * KIB)
#define TEMPORARY "a temporary file (set TMPDIR to use another folder)"

/* The ratio is thrice the most that zstd can reach, on zeroes alone. */
#define SIZE_LIMIT (1024 * 1024 * MIB)
#define RATIO_LIMIT 100000
#define BASE_ALLOWANCE (256 * MIB)

struct signature {
	size_t offset, size;
	const char *bytes;
	enum packing packing;
	int filter;
	int (*support)(struct archive *archive);
};

#define AT(offset, bytes) offset, sizeof(bytes) - 1, bytes
#define ARCHIVE PACKING_ARCHIVE, ARCHIVE_FILTER_NONE
#define FILTER(CODE, name) \
	PACKING_COMPRESSED, ARCHIVE_FILTER_##CODE, archive_read_support_filter_##name

/*
 * Left to choose, libarchive would take a spool file for zstd and unpack that too. tar is first, as
 * it starts with a name, which may look like anything.
 */
static const struct signature signatures[] = {
	{AT(257, "ustar\00000"), ARCHIVE, archive_read_support_format_tar},
	{AT(257, "ustar  \0"), ARCHIVE, archive_read_support_format_tar},
	{AT(0, "PK\3\4"), ARCHIVE, archive_read_support_format_zip},
	{AT(0, "\x1f\x8b"), PACKING_COMPRESSED, ARCHIVE_FILTER_GZIP, NULL},
	{AT(0, "\x28\xb5\x2f\xfd"), FILTER(ZSTD, zstd)},
	{AT(0, "\x50\x2a\x4d\x18\4\0\0\0"), FILTER(ZSTD, zstd)}, /* from pzstd */
	{AT(0, "\3757zXZ\0"), FILTER(XZ, xz)},
	{AT(0, "\x04\x22\x4d\x18"), FILTER(LZ4, lz4)},
	{AT(0, "\x02\x21\x4c\x18"), FILTER(LZ4, lz4)}, /* from lz4 -l */
	{AT(4, "1AY&SY"), FILTER(BZIP2, bzip2)},
};

struct unpack_pass {
	struct unpacking *unpacking;
	const struct signature *signature;
	int fd;
	struct stat status;
	int64_t position;
	int read_errno;
	bool ended;
	struct archive *archive;
	struct archive_entry *entry;
	uint8_t piece[PIECE_SIZE];
};

struct temporary {
	int fd;
	uint64_t size;
};

struct unpacking unpacking_start(const char *name, uint64_t packed_size)
{
	uint64_t allowance = BASE_ALLOWANCE + MIN(packed_size, SIZE_LIMIT) * RATIO_LIMIT;

	return (struct unpacking){.name = name, .allowance = MIN(allowance, SIZE_LIMIT)};
}

static void note_fault(struct unpacking *unpacking, const char *reason)
{
	if (!unpacking->faults++)
		snprintf(unpacking->first_fault, sizeof(unpacking->first_fault), "%s", reason);
}

static int fail_size(const struct unpacking *unpacking, struct unspool_error *error)
{
	return fail(error,
		    "%s unpacks to more than the limit of 1 TiB, or of %d times its size; if you "
		    "trust it, unpack it first",
		    unpacking->name, RATIO_LIMIT);
}

int unpacking_spend(struct unpacking *unpacking, uint64_t size, struct unspool_error *error)
{
	if (size > unpacking->allowance)
		return fail_size(unpacking, error);
	unpacking->allowance -= size;
	return 0;
}

static int put_piece(struct unpacking *unpacking, struct temporary *file, uint64_t offset,
		     const uint8_t *piece, size_t size, struct unspool_error *error)
{
	if (!range_fits(offset, size, SIZE_LIMIT))
		return fail_size(unpacking, error);
	TRY(unpacking_spend(unpacking, size, error));
	file->size = MAX(file->size, offset + size);
	if (!size || (!piece[0] && memcmp(piece, piece + 1, size - 1) == 0))
		return 0;
	if (lseek(file->fd, (off_t)offset, SEEK_SET) < 0)
		return fail_errno(error, TEMPORARY);
	return file_write(file->fd, TEMPORARY, piece, size, error);
}

/*
 * Returns the descriptor, or closes it and returns a failure. Readers go by a recording's age to
 * tell whether this machine's kernel and files can be the recorded ones, so it keeps that.
 */
static int finish(struct temporary *file, int status, struct timespec modified,
		  struct unspool_error *error)
{
	if (status == 0 &&
	    (ftruncate(file->fd, (off_t)file->size) < 0 || lseek(file->fd, 0, SEEK_SET) < 0 ||
	     futimens(file->fd, (struct timespec[]){modified, modified}) < 0))
		status = fail_errno(error, "cannot write " TEMPORARY);
	if (status < 0)
		close(file->fd);
	return status < 0 ? status : file->fd;
}

int unpack_copy(int fd, const char *name, struct unspool_error *error)
{
	struct unpacking unpacking = unpacking_start(name, SIZE_LIMIT);
	AUTO_FREE uint8_t *piece = malloc(PIECE_SIZE);
	struct temporary file = {.fd = piece ? file_temporary(error) : fail_memory(error)};
	int status = 0;

	TRY(file.fd);
	for (ssize_t size; !status && (size = TEMP_FAILURE_RETRY(read(fd, piece, PIECE_SIZE)));)
		status = size < 0 ? fail_errno(error, "cannot read %s", name)
				  : put_piece(&unpacking, &file, file.size, piece, (size_t)size,
					      error);
	return finish(&file, status, (struct timespec){.tv_nsec = UTIME_NOW}, error);
}

static int find_signature(int fd, const char *name, const struct signature **found,
			  struct unspool_error *error)
{
	uint8_t head[512];
	ssize_t size = TEMP_FAILURE_RETRY(pread(fd, head, sizeof(head), 0));

	if (size < 0)
		return fail_errno(error, "cannot read %s", name);
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		const struct signature *signature = &signatures[i];

		if (signature->offset + signature->size <= (size_t)size &&
		    memcmp(head + signature->offset, signature->bytes, signature->size) == 0) {
			*found = signature;
			return (int)signature->packing;
		}
	}
	return PACKING_NONE;
}

int unpack_recognize(int fd, const char *name, struct unspool_error *error)
{
	const struct signature *signature;

	return find_signature(fd, name, &signature, error);
}

static la_ssize_t read_packed(struct archive *archive, void *context, const void **piece)
{
	struct unpack_pass *pass = context;
	ssize_t size = TEMP_FAILURE_RETRY(pread(pass->fd, pass->piece, PIECE_SIZE, pass->position));

	(void)archive;
	if (size < 0)
		pass->read_errno = errno;
	pass->position += MAX(size, 0);
	*piece = pass->piece;
	return size;
}

static la_int64_t seek_packed(struct archive *archive, void *context, la_int64_t offset, int whence)
{
	struct unpack_pass *pass = context;
	int64_t size = pass->status.st_size;
	int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? pass->position : size;

	(void)archive;
	pass->position = MAX(base + MIN(offset, size - base), 0);
	return pass->position;
}

static la_int64_t skip_packed(struct archive *archive, void *context, la_int64_t size)
{
	int64_t before = ((struct unpack_pass *)context)->position;

	return seek_packed(archive, context, size, SEEK_CUR) - before;
}

/* Sorts a complaint of libarchive's: a fault in the data is noted, and the machine's is an error.
 */
static int take_complaint(struct unpack_pass *pass, int result, struct unspool_error *error)
{
	pass->ended |= result == ARCHIVE_FATAL;
	errno = pass->read_errno;
	if (errno)
		return fail_errno(error, "cannot read %s", pass->unpacking->name);
	if (archive_errno(pass->archive) == ENOMEM)
		return fail_memory(error);
	note_fault(pass->unpacking, archive_error_string(pass->archive) ?: "it ends too early");
	return 0;
}

static int start_library(struct unpack_pass *pass, struct unspool_error *error)
{
	const struct signature *signature = pass->signature;
	struct archive *archive = pass->archive = archive_read_new();

	if (!archive)
		return fail_memory(error);
	/* With a mere warning, libarchive says that it would run a program to do the work. */
	if (signature->support(archive) != ARCHIVE_OK ||
	    (signature->packing == PACKING_COMPRESSED &&
	     (archive_read_append_filter(archive, signature->filter) != ARCHIVE_OK ||
	      archive_read_support_format_raw(archive) != ARCHIVE_OK)))
		return fail(error, "%s: this machine's libarchive can't unpack it; do that first",
			    pass->unpacking->name);
	archive_read_set_seek_callback(archive, seek_packed);
	if (archive_read_open2(archive, pass, NULL, read_packed, skip_packed, NULL) != ARCHIVE_OK)
		return take_complaint(pass, ARCHIVE_FATAL, error);
	return 0;
}

int unpack_pass_open(struct unpacking *unpacking, int fd, struct unpack_pass **result,
		     struct unspool_error *error)
{
	struct unpack_pass *pass = *result = calloc(1, sizeof(*pass));

	if (!pass)
		return fail_memory(error);
	pass->unpacking = unpacking;
	pass->fd = fd;
	if (unpacking->depth >= UNPACK_DEPTH_LIMIT)
		return fail(error,
			    "%s is packed in more than the limit of %d layers; unpack it first",
			    unpacking->name, UNPACK_DEPTH_LIMIT);
	if (fstat(fd, &pass->status) < 0)
		return fail_errno(error, "cannot read %s", unpacking->name);
	TRY(find_signature(fd, unpacking->name, &pass->signature, error));
	if (!pass->signature)
		return fail(error, "%s changed while it was read", unpacking->name);
	return pass->signature->support ? start_library(pass, error) : 0;
}

int unpack_pass_next(struct unpack_pass *pass, struct archive_entry **entry,
		     struct unspool_error *error)
{
	if (pass->ended)
		return 0;

	int result = archive_read_next_header(pass->archive, &pass->entry);

	*entry = pass->entry;
	/* A warning is about a name or an attribute. */
	if (result == ARCHIVE_OK || result == ARCHIVE_WARN)
		return 1;
	if (result != ARCHIVE_EOF)
		return take_complaint(pass, ARCHIVE_FATAL, error);
	if ((archive_format(pass->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
	    archive_read_header_position(pass->archive) >= pass->status.st_size)
		note_fault(pass->unpacking, "the tar file has no end mark");
	return 0;
}

static int copy_entry(struct unpack_pass *pass, struct temporary *file, struct unspool_error *error)
{
	const void *piece;
	size_t size;
	la_int64_t offset;
	int result;

	while ((result = archive_read_data_block(pass->archive, &piece, &size, &offset)) ==
	       ARCHIVE_OK)
		TRY(put_piece(pass->unpacking, file, (uint64_t)offset, piece, size, error));
	if (result != ARCHIVE_EOF)
		return take_complaint(pass, result, error);
	/* A sparse file may end in a hole. */
	return put_piece(pass->unpacking, file, (uint64_t)archive_entry_size(pass->entry), NULL, 0,
			 error);
}

int unpack_pass_extract(struct unpack_pass *pass, struct unspool_error *error)
{
	struct temporary file = {.fd = file_temporary(error)};
	struct timespec modified = pass->status.st_mtim;

	TRY(file.fd);
	if (archive_entry_mtime_is_set(pass->entry))
		modified = (struct timespec){archive_entry_mtime(pass->entry),
					     archive_entry_mtime_nsec(pass->entry)};
	return finish(&file, copy_entry(pass, &file, error), modified, error);
}

void unpack_pass_close(struct unpack_pass **pass)
{
	if (*pass)
		archive_read_free((*pass)->archive);
	free(*pass);
	*pass = NULL;
}

/* libarchive doesn't check gzip's checksums, so it would pass damaged data as sound. */
static int copy_gzip(struct unpack_pass *pass, struct temporary *file, struct unspool_error *error)
{
	int fd = lseek(pass->fd, 0, SEEK_SET) < 0 ? -1 : fcntl(pass->fd, F_DUPFD_CLOEXEC, 0);
	int size, status = 0, reason;

	if (fd < 0)
		return fail_errno(error, "cannot read %s", pass->unpacking->name);

	gzFile packed = gzdopen(fd, "rb");

	if (!packed) {
		close(fd);
		return fail_memory(error);
	}
	while (!status && (size = gzread(packed, pass->piece, PIECE_SIZE)) > 0)
		status = put_piece(pass->unpacking, file, file->size, pass->piece, (size_t)size,
				   error);
	gzerror(packed, &reason);
	gzclose(packed);
	if (reason != Z_OK)
		note_fault(pass->unpacking,
			   reason == Z_BUF_ERROR ? "truncated gzip input" : "bad gzip data");
	return reason == Z_MEM_ERROR ? fail_memory(error) : status;
}

static int copy_stream(struct unpack_pass *pass, struct temporary *file,
		       struct unspool_error *error)
{
	struct archive_entry *entry;

	if (!pass->archive)
		return copy_gzip(pass, file, error);

	int status = unpack_pass_next(pass, &entry, error);

	return status > 0 ? copy_entry(pass, file, error) : status;
}

static int unpack_layer(struct unpacking *unpacking, int fd, struct unspool_error *error)
{
	CLEANUP(unpack_pass_close) struct unpack_pass *pass = NULL;

	TRY(unpack_pass_open(unpacking, fd, &pass, error));

	struct temporary file = {.fd = file_temporary(error)};

	TRY(file.fd);
	return finish(&file, copy_stream(pass, &file, error), pass->status.st_mtim, error);
}

int unpack_compressed(struct unpacking *unpacking, int *fd, struct unspool_error *error)
{
	int packing;

	while ((packing = unpack_recognize(*fd, unpacking->name, error)) == PACKING_COMPRESSED) {
		int content = unpack_layer(unpacking, *fd, error);

		TRY(content);
		close(*fd);
		*fd = content;
		unpacking->depth++;
	}
	return packing;
}
