#include "capture/runtimes/jit/jit_copy.h"

#include "capture/system/proc.h"
#include "formats/recording/jitdump.h"

#define MAP_LIMIT (256 * KIB)
#define PROCESS_LIMIT (4 * MIB)

/* Whether any function in the bytes sets up a frame pointer. */
static bool code_keeps_frame_pointer(const uint8_t *bytes, size_t size)
{
	/* The two encodings of push %rbp; mov %rsp, %rbp, and aarch64's mov x29, sp. */
	static const char prologues[][4] = {"\x55\x48\x89\xe5", "\x55\x48\x8b\xec",
					    "\xfd\x03\x00\x91"};

	for (size_t i = 0; i < ARRAY_SIZE(prologues); i++)
		if (memmem(bytes, size, prologues[i], sizeof(prologues[i])))
			return true;
	return false;
}

static void add_load(struct code_copy *copy, uint64_t address, const uint8_t *bytes, size_t size)
{
	const struct jitdump_header header = {JITDUMP_MAGIC, 1, sizeof(header),
					      .pid = copy->key.pid};
	const struct jitdump_load load = {copy->key.pid, copy->key.pid, address,
					  address,	 size,		JITDUMP_COPY_INDEX};
	const struct jitdump_record record = {JITDUMP_LOAD,
					      (uint32_t)(sizeof(record) + sizeof(load) + 1 + size),
					      copy->changed_ns};

	if (!copy->records.size)
		buffer_add(&copy->records, &header, sizeof(header));
	buffer_add(&copy->records, &record, sizeof(record));
	buffer_add(&copy->records, &load, sizeof(load));
	buffer_add_string(&copy->records, "");
	buffer_add(&copy->records, bytes, size);
}

static int take_map(struct code_copy *copy, const struct unspool_map *map,
		    struct unspool_error *error)
{
	const size_t size = map->end - map->start;
	AUTO_FREE uint8_t *bytes = malloc(size);

	TRY_ALLOC(bytes, error);
	if (proc_read_memory(copy->key.pid, map->start, size, bytes) != size ||
	    code_keeps_frame_pointer(bytes, size))
		return 0;

	uint64_t hash = hash_bytes(0, bytes, size) | 1;

	if (table_get_number(&copy->contents, map->start) != hash)
		add_load(copy, map->start, bytes, size);
	TRY_ALLOC(table_put_number(&copy->contents, map->start, hash), error);
	TRY_ALLOC(!copy->records.failed, error);
	return 0;
}

int code_copy_take(struct code_copy *copy, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	AUTO_FREE line_list lines = {0};
	uint64_t read = 0;

	if (!copy->changed_ns || copy->records.size >= PROCESS_LIMIT)
		return 0;
	TRY(proc_code_maps(copy->key.pid, &text, &lines, error));
	vector_for_each (line, &lines) {
		uint64_t size = line->map.end - line->map.start;

		if (!*line->map.path && !line->writable && size <= MAP_LIMIT &&
		    (read += size) <= PROCESS_LIMIT)
			TRY(take_map(copy, &line->map, error));
	}
	copy->changed_ns = 0;
	copy->looks++;
	return 0;
}

int code_copy_send(struct code_copy *copy, struct spool_file *file,
		   struct spool_compressor *compressor, struct unspool_error *error)
{
	if (copy->sent == copy->records.size)
		return 0;

	const struct unspool_span part = {copy->sent, copy->records.size - copy->sent,
					  copy->records.data + copy->sent};

	copy->sent = copy->records.size;
	return spool_file_attach(file, compressor, &copy->key, copy->sent, &part, 1, error);
}

void code_copy_free(struct code_copy *copy)
{
	table_free(&copy->contents);
	buffer_free(&copy->records);
}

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

	TRY_ALLOC(data, error);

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
