#include "capture/runtimes/jit/code_copy.h"

#include "capture/system/proc.h"
#include "formats/recording/jitdump.h"

#define MAP_LIMIT (256 * KIB)
#define PROCESS_LIMIT (4 * MIB)

bool code_keeps_frame_pointer(const uint8_t *bytes, size_t size)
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

	if (!bytes)
		return fail_memory(error);
	if (proc_read_memory(copy->key.pid, map->start, size, bytes) != size ||
	    code_keeps_frame_pointer(bytes, size))
		return 0;

	uint64_t hash = hash_bytes(0, bytes, size) | 1;

	if (table_get_number(&copy->contents, map->start) != hash)
		add_load(copy, map->start, bytes, size);
	return table_put_number(&copy->contents, map->start, hash) && !copy->records.failed
		       ? 0
		       : fail_memory(error);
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
