#include "formats/in/layer.h"

#include "formats/base/loaded.h"

#define ZLIB_CONST

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <zlib.h>

#define PIECE_SIZE (64 * KIB)
#define HEAD_SIZE 512

/* The ratio is thrice the most that zstd can reach, on zeroes alone. */
#define SIZE_LIMIT (UINT64_C(1) << 40)
#define RATIO_LIMIT 100000
#define BASE_ALLOWANCE (256 * MIB)

/* Programs and recordings shrink far less than this, and filler far more. */
#define COPY_RATIO 100
#define COPY_ALLOWANCE (4 * MIB)

/* With the libraries that it needs, it takes longer to load than a small recording to unwind. */
/* clang-format off */
#define ARCHIVE_FUNCTIONS(F) \
	F(archive_entry_filetype) F(archive_entry_hardlink) F(archive_entry_mtime) \
	F(archive_entry_mtime_is_set) F(archive_entry_mtime_nsec) F(archive_entry_pathname) \
	F(archive_entry_size) F(archive_entry_symlink) F(archive_errno) \
	F(archive_error_string) F(archive_read_append_filter) F(archive_read_data_block) \
	F(archive_read_free) F(archive_read_header_position) F(archive_read_new) \
	F(archive_read_next_header) F(archive_read_open2) F(archive_read_set_seek_callback) \
	F(archive_read_support_filter_bzip2) F(archive_read_support_filter_lz4) \
	F(archive_read_support_filter_xz) F(archive_read_support_filter_zstd) \
	F(archive_read_support_format_raw) F(archive_read_support_format_tar) \
	F(archive_read_support_format_zip)
/* clang-format on */
LOADED_LIBRARY(libarchive, "libarchive.so.13", ARCHIVE_FUNCTIONS);

struct signature {
	size_t offset, size;
	const char *bytes;
	enum packing packing;
	int filter;
	int (**support)(struct archive *archive);
};

#define AT(offset, bytes) offset, sizeof(bytes) - 1, bytes
#define ARCHIVE(KIND, name) \
	PACKING_##KIND, ARCHIVE_FILTER_NONE, &libarchive.archive_read_support_format_##name
#define FILTER(CODE, name) \
	PACKING_COMPRESSED, ARCHIVE_FILTER_##CODE, &libarchive.archive_read_support_filter_##name

/*
 * Left to choose, libarchive would take a spool file for zstd and unpack that too. tar is first, as
 * it starts with a name, which may look like anything.
 */
static const struct signature signatures[] = {
	{AT(257, "ustar\00000"), ARCHIVE(TAR, tar)},
	{AT(257, "ustar  \0"), ARCHIVE(TAR, tar)},
	{AT(0, "PK\3\4"), ARCHIVE(ZIP, zip)},
	{AT(0, "\x1f\x8b"), PACKING_COMPRESSED, ARCHIVE_FILTER_GZIP, NULL},
	{AT(0, "\x28\xb5\x2f\xfd"), FILTER(ZSTD, zstd)},
	{AT(0, "\x50\x2a\x4d\x18\4\0\0\0"), FILTER(ZSTD, zstd)}, /* from pzstd */
	{AT(0, "\3757zXZ\0"), FILTER(XZ, xz)},
	{AT(0, "\x04\x22\x4d\x18"), FILTER(LZ4, lz4)},
	{AT(0, "\x02\x21\x4c\x18"), FILTER(LZ4, lz4)}, /* from lz4 -l */
	{AT(4, "1AY&SY"), FILTER(BZIP2, bzip2)},
};

struct layer {
	struct unpacking *unpacking;
	struct layer *below;
	unsigned depth;
	struct timespec modified;
	/* Sets `hole` and `rest` to what comes next, or sets `ended`. */
	int (*fill)(struct layer *layer, struct unspool_error *error);

	/* What is yet to be given, in this order. */
	struct cursor unread_head;
	uint64_t hole;
	struct cursor rest;
	bool ended;
	uint64_t offset; /* of the end of that */

	bool has_head;
	size_t head_size;
	uint8_t head[HEAD_SIZE];
	const struct signature *signature; /* of the head, or NULL */

	bool is_copied;
	struct temporary copy;

	int fd; /* of a file or a pipe */
	bool is_file;
	int64_t size;

	z_stream gzip;
	int gzip_result;

	struct archive *archive;
	struct archive_entry *entry;
	bool is_broken;		     /* so that it has no more members */
	struct unspool_error *error; /* for the callbacks, which leave their status below */
	int status;

	uint8_t piece[PIECE_SIZE];
};

void unpacking_note_fault(struct unpacking *unpacking, const char *reason)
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
	uint64_t allowance = BASE_ALLOWANCE + MIN(unpacking->packed_size, SIZE_LIMIT) * RATIO_LIMIT;

	if (!range_fits(unpacking->spent, size, MIN(allowance, SIZE_LIMIT)))
		return fail_size(unpacking, error);
	unpacking->spent += size;
	return 0;
}

static int refill(struct layer *layer, struct unspool_error *error)
{
	while (!layer->hole && !cursor_left(&layer->rest) && !layer->ended) {
		TRY(layer->fill(layer, error));
		if (!layer->is_file)
			TRY(unpacking_spend(layer->unpacking, cursor_left(&layer->rest), error));
		if (!range_fits(layer->offset + cursor_left(&layer->rest), layer->hole, SIZE_LIMIT))
			return fail_size(layer->unpacking, error);
		layer->offset += layer->hole + cursor_left(&layer->rest);
	}
	return 0;
}

/* Holes come as zeroes. Nothing comes only at the end. */
static int take_bytes(struct layer *layer, size_t most, struct cursor *bytes,
		      struct unspool_error *error)
{
	static uint8_t zeroes[PIECE_SIZE];

	TRY(refill(layer, error));
	if (!layer->hole) {
		*bytes = cursor_split(&layer->rest, MIN(most, cursor_left(&layer->rest)));
		return 0;
	}
	*bytes = cursor_over(zeroes, MIN(layer->hole, MIN(most, sizeof(zeroes))));
	layer->hole -= cursor_left(bytes);
	return unpacking_spend(layer->unpacking, cursor_left(bytes), error);
}

static int add_to_copy(struct layer *layer, struct cursor bytes, struct unspool_error *error)
{
	const struct unpacking *unpacking = layer->unpacking;

	if (layer->copy.written + cursor_left(&bytes) <=
	    COPY_ALLOWANCE + COPY_RATIO * unpacking->packed_read)
		return temporary_add(&layer->copy, unpacking->name, bytes, error);
	layer->is_copied = false;
	temporary_close(&layer->copy);
	return 0;
}

static int read_layer(struct layer *layer, uint64_t *hole, struct cursor *bytes,
		      struct unspool_error *error)
{
	uint64_t skipped = 0;

	*bytes = layer->unread_head;
	layer->unread_head = (struct cursor){0};
	if (!cursor_left(bytes)) {
		TRY(refill(layer, error));
		skipped = hole ? layer->hole : 0;
		layer->hole -= skipped;
		if (!skipped)
			TRY(take_bytes(layer, SIZE_MAX, bytes, error));
	}
	if (hole)
		*hole = skipped;
	layer->copy.size += skipped;
	if (layer->is_copied)
		TRY(add_to_copy(layer, *bytes, error));
	return skipped || cursor_left(bytes);
}

static int read_head(struct layer *layer, struct unspool_error *error)
{
	for (struct cursor bytes; layer->head_size < HEAD_SIZE;
	     layer->head_size += cursor_left(&bytes)) {
		TRY(take_bytes(layer, HEAD_SIZE - layer->head_size, &bytes, error));
		if (!cursor_left(&bytes))
			break;
		memcpy(layer->head + layer->head_size, bytes.at, cursor_left(&bytes));
	}
	layer->has_head = true;
	layer->unread_head = cursor_over(layer->head, layer->head_size);
	for (size_t i = 0; i < ARRAY_SIZE(signatures) && !layer->signature; i++) {
		const struct signature *signature = &signatures[i];

		if (signature->offset + signature->size <= layer->head_size &&
		    memcmp(layer->head + signature->offset, signature->bytes, signature->size) == 0)
			layer->signature = signature;
	}
	return 0;
}

static void restart(struct layer *layer, uint64_t offset)
{
	layer->unread_head = layer->rest = (struct cursor){0};
	layer->hole = 0;
	layer->ended = false;
	layer->offset = offset;
}

static int fill_from_file(struct layer *layer, struct unspool_error *error)
{
	struct unpacking *unpacking = layer->unpacking;
	ssize_t size = TEMP_FAILURE_RETRY(
		layer->is_file ? pread(layer->fd, layer->piece, PIECE_SIZE, (off_t)layer->offset)
			       : read(layer->fd, layer->piece, PIECE_SIZE));

	if (size < 0)
		return fail_errno(error, "cannot read %s", unpacking->name);
	layer->rest = cursor_over(layer->piece, (size_t)size);
	layer->ended = !size;
	if (!layer->below)
		unpacking->packed_read += (uint64_t)size;
	if (!layer->is_file)
		unpacking->packed_size += (uint64_t)size;
	return 0;
}

/* libarchive doesn't check gzip's checksums, so it would pass damaged data as sound. */
static int fill_from_gzip(struct layer *layer, struct unspool_error *error)
{
	z_stream *gzip = &layer->gzip;
	struct cursor packed;

	if (layer->gzip_result == Z_MEM_ERROR)
		return fail_memory(error);
	if (layer->gzip_result < 0) {
		unpacking_note_fault(layer->unpacking, layer->gzip_result == Z_BUF_ERROR
							       ? "truncated gzip input"
							       : "bad gzip data");
		layer->ended = true;
		return 0;
	}
	if (!gzip->avail_in) {
		TRY(read_layer(layer->below, NULL, &packed, error));
		gzip->next_in = packed.at;
		gzip->avail_in = (uInt)cursor_left(&packed);
	}
	if (layer->gzip_result == Z_STREAM_END) {
		/* Another stream may follow, or padding. */
		layer->ended = !gzip->avail_in || *gzip->next_in != 0x1f;
		if (layer->ended)
			return 0;
		inflateReset(gzip);
	}
	gzip->next_out = layer->piece;
	gzip->avail_out = PIECE_SIZE;
	layer->gzip_result = inflate(gzip, Z_NO_FLUSH);
	layer->rest = cursor_over(layer->piece, PIECE_SIZE - gzip->avail_out);
	return 0;
}

static la_ssize_t read_packed(struct archive *archive, void *context, const void **piece)
{
	struct layer *layer = context;
	struct cursor bytes;

	(void)archive;
	if (layer->status >= 0)
		layer->status = read_layer(layer->below, NULL, &bytes, layer->error);
	if (layer->status < 0)
		return -1;
	*piece = bytes.at;
	return (la_ssize_t)cursor_left(&bytes);
}

static int64_t position_in(const struct layer *file)
{
	return (int64_t)(file->offset - cursor_left(&file->unread_head) - cursor_left(&file->rest));
}

static la_int64_t seek_packed(struct archive *archive, void *context, la_int64_t offset, int whence)
{
	struct layer *file = ((struct layer *)context)->below;
	int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? position_in(file) : file->size;

	(void)archive;
	restart(file, (uint64_t)MAX(base + MIN(offset, file->size - base), 0));
	return position_in(file);
}

static la_int64_t skip_packed(struct archive *archive, void *context, la_int64_t size)
{
	int64_t before = position_in(((struct layer *)context)->below);

	return seek_packed(archive, context, size, SEEK_CUR) - before;
}

/* A fault in the data is noted, and the machine's is an error. */
static int take_complaint(struct layer *layer, int result, struct unspool_error *error)
{
	layer->ended = true;
	layer->is_broken |= result == ARCHIVE_FATAL;
	TRY(layer->status);
	if (libarchive.archive_errno(layer->archive) == ENOMEM)
		return fail_memory(error);
	unpacking_note_fault(layer->unpacking, libarchive.archive_error_string(layer->archive)
						       ?: "it ends too early");
	return 0;
}

static int fill_from_library(struct layer *layer, struct unspool_error *error)
{
	const void *piece = NULL;
	size_t size = 0;
	la_int64_t offset = 0;

	layer->error = error;

	int result = libarchive.archive_read_data_block(layer->archive, &piece, &size, &offset);

	if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
		return take_complaint(layer, result, error);
	layer->ended = result == ARCHIVE_EOF;
	/* A sparse file may end in a hole. */
	if (layer->ended)
		offset = libarchive.archive_entry_size(layer->entry);
	else
		layer->rest = cursor_over(piece, size);
	layer->hole = (uint64_t)MAX(offset, (int64_t)layer->offset) - layer->offset;
	return MIN(layer->status, 0);
}

static int start_library(struct layer *layer, struct unspool_error *error)
{
	const struct signature *signature = layer->below->signature;
	const bool can_seek = layer->below->is_file;

	TRY(library_load(&libarchive_file, layer->unpacking->name, error));

	struct archive *archive = layer->archive = libarchive.archive_read_new();

	TRY_ALLOC(archive, error);
	/* With a mere warning, libarchive says that it would run a program to do the work. */
	if ((*signature->support)(archive) != ARCHIVE_OK ||
	    (signature->packing == PACKING_COMPRESSED &&
	     (libarchive.archive_read_append_filter(archive, signature->filter) != ARCHIVE_OK ||
	      libarchive.archive_read_support_format_raw(archive) != ARCHIVE_OK)))
		return fail(error, "%s: this machine's libarchive can't unpack it; do that first",
			    layer->unpacking->name);
	layer->error = error;
	if (can_seek)
		libarchive.archive_read_set_seek_callback(archive, seek_packed);
	if (libarchive.archive_read_open2(archive, layer, NULL, read_packed,
					  can_seek ? skip_packed : NULL, NULL) != ARCHIVE_OK)
		return take_complaint(layer, ARCHIVE_FATAL, error);
	return 0;
}

static struct layer *add_layer(struct layers *layers, typeof(layers->top->fill) fill)
{
	struct layer *layer = malloc(sizeof(*layer)), *below = layers->top;

	if (!layer)
		return NULL;
	memset(layer, 0, offsetof(struct layer, piece));
	layer->unpacking = layers->unpacking;
	layer->below = below;
	layer->fill = fill;
	layer->fd = layer->copy.fd = -1;
	if (below) {
		layer->depth = below->depth + (fill != fill_from_file);
		layer->modified = below->modified;
	}
	return layers->top = layer;
}

int layers_add_file(struct layers *layers, int fd, struct unspool_error *error)
{
	struct layer *layer = add_layer(layers, fill_from_file);
	struct stat status;

	TRY_ALLOC(layer, error);
	layer->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (layer->fd < 0 || fstat(fd, &status) < 0)
		return fail_errno(error, "cannot read %s", layers->unpacking->name);
	layer->is_file = S_ISREG(status.st_mode);
	layer->size = status.st_size;
	layer->modified = layer->is_file ? status.st_mtim : (struct timespec){.tv_nsec = UTIME_NOW};
	if (layer->is_file && !layers->unpacking->packed_size)
		layers->unpacking->packed_size = (uint64_t)status.st_size;
	return 0;
}

int layers_enter(struct layers *layers, struct unspool_error *error)
{
	const struct signature *signature = layers->top->signature;

	if (!signature)
		return fail(error, "%s changed while it was read", layers->unpacking->name);
	if (layers->top->depth >= LAYER_LIMIT)
		return fail(error,
			    "%s is packed in more than the limit of %d layers; unpack it first",
			    layers->unpacking->name, LAYER_LIMIT);

	struct layer *layer =
		add_layer(layers, signature->support ? fill_from_library : fill_from_gzip);

	TRY_ALLOC(layer, error);
	if (signature->support)
		return start_library(layer, error);
	return inflateInit2(&layer->gzip, 16 + MAX_WBITS) == Z_OK ? 0 : fail_memory(error);
}

int layers_packing(struct layers *layers, struct unspool_error *error)
{
	if (!layers->top->has_head)
		TRY(read_head(layers->top, error));
	return layers->top->signature ? (int)layers->top->signature->packing : PACKING_NONE;
}

int layers_decompress(struct layers *layers, struct unspool_error *error)
{
	int packing;

	while ((packing = layers_packing(layers, error)) == PACKING_COMPRESSED) {
		TRY(layers_enter(layers, error));
		if (layers->top->archive)
			TRY(layers_next_member(layers, error));
	}
	return packing;
}

int layers_next_member(struct layers *layers, struct unspool_error *error)
{
	struct layer *layer = layers->top;

	if (layer->is_broken)
		return 0;
	restart(layer, 0);
	temporary_close(&layer->copy);
	layer->has_head = layer->is_copied = false;
	layer->head_size = 0;
	layer->signature = NULL;
	layer->error = error;

	int result = libarchive.archive_read_next_header(layer->archive, &layer->entry);

	/* A warning is about a name or an attribute. */
	if (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
		layer->modified =
			libarchive.archive_entry_mtime_is_set(layer->entry)
				? (struct timespec){libarchive.archive_entry_mtime(layer->entry),
						    libarchive.archive_entry_mtime_nsec(
							    layer->entry)}
				: layer->below->modified;
		return 1;
	}
	if (result != ARCHIVE_EOF)
		return take_complaint(layer, ARCHIVE_FATAL, error);
	layer->ended = true;
	if (layer->below->signature->packing == PACKING_TAR &&
	    libarchive.archive_read_header_position(layer->archive) >=
		    (int64_t)layer->below->offset)
		unpacking_note_fault(layer->unpacking, "the tar file has no end mark");
	return MIN(layer->status, 0);
}

struct layer_member layers_member(const struct layers *layers)
{
	struct archive_entry *entry = layers->top->entry;

	return (struct layer_member){libarchive.archive_entry_pathname(entry),
				     libarchive.archive_entry_hardlink(entry),
				     libarchive.archive_entry_symlink(entry),
				     libarchive.archive_entry_filetype(entry) == AE_IFREG};
}

void layers_close(struct layers *layers)
{
	while (layers->top != layers->borrowed) {
		struct layer *layer = layers->top;

		layers->top = layer->below;
		if (layer->archive)
			libarchive.archive_read_free(layer->archive);
		inflateEnd(&layer->gzip);
		temporary_close(&layer->copy);
		close_pointed(&layer->fd);
		free(layer);
	}
}

int layers_file(const struct layers *layers)
{
	return layers->top->is_file ? layers->top->fd : -1;
}

struct timespec layers_modified(const struct layers *layers)
{
	return layers->top->modified;
}

struct cursor layers_head(const struct layers *layers)
{
	return cursor_over(layers->top->head, layers->top->head_size);
}

int layers_read(struct layers *layers, uint64_t *hole, struct cursor *bytes,
		struct unspool_error *error)
{
	return read_layer(layers->top, hole, bytes, error);
}

int layers_skim(struct layers *layers, uint64_t limit, struct unspool_error *error)
{
	struct cursor bytes;
	uint64_t hole;
	int status;

	for (uint64_t done = 0; (status = layers_read(layers, &hole, &bytes, error)) > 0;) {
		done += cursor_left(&bytes);
		if (done > limit)
			return 0;
	}
	return status;
}

void layers_start_copy(struct layers *layers)
{
	layers->top->copy = (struct temporary){.fd = -1};
	layers->top->is_copied = true;
}

int layers_take_copy(struct layers *layers, int *fd, struct unspool_error *error)
{
	struct layer *layer = layers->top;

	*fd = -1;
	if (!layer->is_copied)
		return 0;
	layer->is_copied = false;
	*fd = temporary_finish(&layer->copy, layer->unpacking->name, layer->modified, error);
	return MIN(*fd, 0);
}
