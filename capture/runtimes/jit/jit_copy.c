#include "capture/runtimes/jit/jit_copy.h"

#include "capture/runtimes/jit/code_copy.h"
#include "formats/base/table.h"
#include "formats/recording/jitdump.h"

#define PIECE_SIZE MIB
#define TAIL_SIZE 256
#define CODE_LIMIT (64 * KIB)
#define PROLOGUE_REACH 256
#define EMPTY_UNWINDING_SIZE 64 /* of a record that has only the header of a table */

/* Bytes from the file, cut down in place to those that are worth sending. */
struct piece {
	uint8_t *data;
	size_t size, kept;
	uint64_t used; /* of the file; skipped code can take it past `size` */
	uint64_t left; /* in the file, from the piece's start */
	bool wants_code;
};

static uint64_t hash_tail(int fd, uint64_t offset)
{
	uint8_t tail[TAIL_SIZE];
	size_t size = MIN(offset, sizeof(tail));
	ssize_t got = pread(fd, tail, size, (off_t)(offset - size));

	return hash_bytes(0, tail, got > 0 ? (size_t)got : 0);
}

static void take_lines(struct piece *piece)
{
	const uint8_t *newline = memrchr(piece->data, '\n', piece->size);

	if (newline)
		piece->used = piece->kept = (size_t)(newline + 1 - piece->data);
}

/* How much of a record to keep, of which `present` bytes are at hand; more if they are too few. */
static size_t size_to_keep(const struct jitdump_record *record, const uint8_t *bytes,
			   size_t present, bool wants_code)
{
	size_t name = sizeof(*record) + sizeof(struct jitdump_load);

	if (record->type == JITDUMP_MOVE || record->type == JITDUMP_LINES ||
	    (record->type == JITDUMP_UNWINDING && record->size > EMPTY_UNWINDING_SIZE))
		return record->size;
	if (record->type != JITDUMP_LOAD)
		return 0;

	const uint8_t *nul = present > name ? memchr(bytes + name, 0, present - name) : NULL;

	size_t code = nul ? (size_t)(nul + 1 - bytes) : record->size;

	/* Code that keeps a frame pointer needs no reading. */
	if (!nul || !wants_code || record->size - code > CODE_LIMIT)
		return code;
	return code_keeps_frame_pointer(nul + 1, MIN(present - code, (size_t)PROLOGUE_REACH))
		       ? code
		       : record->size;
}

static void take_records(struct piece *piece)
{
	struct jitdump_record record;

	while (range_fits(piece->used, sizeof(record), piece->size)) {
		uint8_t *bytes = piece->data + piece->used;

		memcpy(&record, bytes, sizeof(record));
		if (record.size < sizeof(record) || record.size > piece->left - piece->used)
			return;

		size_t present = MIN(record.size, piece->size - piece->used);
		uint32_t keep = (uint32_t)size_to_keep(&record, bytes, present, piece->wants_code);

		/* The next piece will start with it. One that fits in no piece is left out. */
		if (keep > present && piece->used)
			return;
		if (keep && keep <= present) {
			memcpy(bytes + offsetof(struct jitdump_record, size), &keep, sizeof(keep));
			memmove(piece->data + piece->kept, bytes, keep);
			piece->kept += keep;
		}
		piece->used += record.size;
	}
}

static void take_jitdump(struct jit_copy *copy, struct piece *piece)
{
	struct jitdump_header header;

	if (!copy->offset) {
		if (piece->size < sizeof(header))
			return;
		memcpy(&header, piece->data, sizeof(header));
		if (header.magic != JITDUMP_MAGIC || header.size < sizeof(header) ||
		    header.size > piece->size)
			return;
		piece->used = header.size;
		piece->kept = copy->sent ? 0 : header.size;
		copy->is_from_v8 = header.padding == JITDUMP_V8_PADDING;
	}
	piece->wants_code = !copy->is_from_v8; /* which lists all of its built-in code too */
	take_records(piece);
}

int jit_copy_advance(struct jit_copy *copy, int fd, uint64_t size, struct spool_file *file,
		     struct spool_compressor *compressor, struct unspool_error *error)
{
	if (copy->offset && (size < copy->offset || hash_tail(fd, copy->offset) != copy->tail_hash))
		copy->offset = 0;

	size_t wanted = MIN(MIN(size - copy->offset, PIECE_SIZE), JIT_FILE_LIMIT - copy->read);

	if (!wanted)
		return false;

	AUTO_FREE uint8_t *data = malloc(wanted);

	if (!data)
		return fail_memory(error);

	ssize_t got = pread(fd, data, wanted, (off_t)copy->offset);

	if (got <= 0)
		return false;

	struct piece piece = {.data = data, .size = (size_t)got, .left = size - copy->offset};

	if (copy->key.kind == ATTACHMENT_PERF_MAP)
		take_lines(&piece);
	else
		take_jitdump(copy, &piece);

	struct unspool_span part = {copy->sent, piece.kept, data};

	copy->read += MIN(piece.used, piece.size);
	copy->offset += piece.used;
	copy->tail_hash = hash_tail(fd, copy->offset);
	copy->sent += piece.kept;
	if (piece.kept)
		TRY(spool_file_attach(file, compressor, &copy->key, copy->sent, &part, 1, error));
	return piece.used && piece.size < piece.left;
}
