#include "formats/in/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define PIECE_SIZE (128 * KIB)
#define GZIP_MAGIC 0x8b1f
#define TEMPORARY "a temporary file (set TMPDIR to use another folder)"

struct unpacker {
	int from, to;
	const char *name;
	uint64_t size;
	bool cut;
	uint8_t packed[PIECE_SIZE], piece[PIECE_SIZE];
};

static int put_piece(struct unpacker *unpacker, size_t size, struct unspool_error *error)
{
	const uint8_t *piece = unpacker->piece;

	unpacker->size += size;
	if (unpacker->size > UNPACK_LIMIT)
		return fail(error, "%s unpacks to more than the limit of 1 TiB", unpacker->name);
	if (size && (piece[0] || memcmp(piece, piece + 1, size - 1) != 0))
		return file_write(unpacker->to, TEMPORARY, piece, size, error);
	return lseek(unpacker->to, (off_t)size, SEEK_CUR) < 0 ? fail_errno(error, TEMPORARY) : 0;
}

static int read_piece(const struct unpacker *unpacker, uint8_t *piece, struct unspool_error *error)
{
	ssize_t size = TEMP_FAILURE_RETRY(read(unpacker->from, piece, PIECE_SIZE));

	return size < 0 ? fail_errno(error, "cannot read %s", unpacker->name) : (int)size;
}

static int copy_plain(struct unpacker *unpacker, struct unspool_error *error)
{
	int size;

	while ((size = read_piece(unpacker, unpacker->piece, error)) > 0)
		TRY(put_piece(unpacker, (size_t)size, error));
	return size;
}

static void free_zstd(ZSTD_DCtx **context)
{
	ZSTD_freeDCtx(*context);
}

static int copy_zstd(struct unpacker *unpacker, struct unspool_error *error)
{
	CLEANUP(free_zstd) ZSTD_DCtx *context = ZSTD_createDCtx();
	int size;

	if (!context)
		return fail_memory(error);
	while ((size = read_piece(unpacker, unpacker->packed, error)) > 0) {
		/* zstd keeps back a frame's last byte until all of the frame has come out. */
		for (ZSTD_inBuffer in = {unpacker->packed, (size_t)size, 0}; in.pos < in.size;) {
			ZSTD_outBuffer out = {unpacker->piece, PIECE_SIZE, 0};
			size_t result = ZSTD_decompressStream(context, &out, &in);

			unpacker->cut = result != 0;
			if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
				return fail_memory(error);
			if (ZSTD_isError(result))
				return 0;
			TRY(put_piece(unpacker, out.pos, error));
		}
	}
	return size;
}

static int copy_gzip(struct unpacker *unpacker, struct unspool_error *error)
{
	int fd = fcntl(unpacker->from, F_DUPFD_CLOEXEC, 0), size, status = 0, reason;

	if (fd < 0)
		return fail_errno(error, "cannot read %s", unpacker->name);

	gzFile file = gzdopen(fd, "rb");

	if (!file) {
		close(fd);
		return fail_memory(error);
	}
	while (!status && (size = gzread(file, unpacker->piece, PIECE_SIZE)) > 0)
		status = put_piece(unpacker, (size_t)size, error);
	gzerror(file, &reason);
	gzclose(file);
	unpacker->cut = reason != Z_OK;
	return reason == Z_MEM_ERROR ? fail_memory(error) : status;
}

static int run(int fd, const char *name, int (*copy)(struct unpacker *, struct unspool_error *),
	       bool *cut, struct unspool_error *error)
{
	AUTO_FREE struct unpacker *unpacker = calloc(1, sizeof(*unpacker));

	if (!unpacker)
		return fail_memory(error);
	unpacker->from = fd;
	unpacker->name = name;
	unpacker->to = file_temporary(error);
	TRY(unpacker->to);

	int status = copy(unpacker, error);

	if (status == 0 && ftruncate(unpacker->to, (off_t)unpacker->size) < 0)
		status = fail_errno(error, TEMPORARY);
	if (status < 0)
		close(unpacker->to);
	*cut = unpacker->cut;
	return status < 0 ? status : unpacker->to;
}

int unpack_copy(int fd, const char *name, struct unspool_error *error)
{
	bool cut;

	return run(fd, name, copy_plain, &cut, error);
}

bool unpack_recognize(struct cursor head)
{
	uint32_t magic = cursor_u32(&head);

	return magic == ZSTD_MAGICNUMBER || (uint16_t)magic == GZIP_MAGIC;
}

int unpack_compressed(int fd, const char *name, bool *cut, struct unspool_error *error)
{
	uint16_t magic;

	TRY(file_read_at(fd, name, 0, &magic, sizeof(magic), error));
	if (lseek(fd, 0, SEEK_SET) < 0)
		return fail_errno(error, "cannot read %s", name);
	return run(fd, name, magic == GZIP_MAGIC ? copy_gzip : copy_zstd, cut, error);
}
