#include "formats/spool/file.h"

#include "formats/base/file.h"
#include "formats/base/id.h"
#include "formats/base/pool.h"
#include "formats/base/table.h"

#include <libdeflate.h>
#include <stdatomic.h>

struct stored_label {
	uint8_t magic[SPOOL_MAGIC_SIZE];
	uint16_t version;
	uint8_t kind, flags;
	uint32_t sequence;
	uint32_t frame_size, content_size, frame_crc;
	uint32_t sample_count;
	uint64_t samples_before;
	uint32_t pid;
	uint8_t attachment_kind, id_size, id_is_hash, unused[5];
	uint8_t id[32];
	uint32_t crc;
};

/* An extent, less the padding at its end, takes the place of the key. */
#define EXTENT_OFFSET offsetof(struct stored_label, pid)
#define EXTENT_SIZE (offsetof(struct stored_label, crc) - EXTENT_OFFSET)

_Static_assert(sizeof(struct stored_label) == SPOOL_LABEL_SIZE, "the label has no padding");
_Static_assert(offsetof(struct unspool_extent, pids) + sizeof((struct unspool_extent){0}.pids) ==
		       EXTENT_SIZE,
	       "an extent is stored as it is");

uint64_t attachment_key_hash(const struct attachment_key *key)
{
	return hash_mix(hash_mix(id_hash(&key->id), key->kind), key->pid);
}

uint64_t spool_label_progress(const struct spool_label *label)
{
	return label->kind == SPOOL_CHUNK_PROGRESS ? load_u64(label->attachment.id.bytes) : 0;
}

struct spool_label spool_label_of_progress(uint64_t time_ns)
{
	return (struct spool_label){.kind = SPOOL_CHUNK_PROGRESS,
				    .attachment.id = id_from_bytes(&time_ns, sizeof(time_ns))};
}

static uint32_t label_crc(const void *bytes)
{
	return libdeflate_crc32(0, bytes, offsetof(struct stored_label, crc));
}

void spool_label_encode(const struct spool_label *label, uint8_t bytes[SPOOL_LABEL_SIZE])
{
	const struct attachment_key *key = &label->attachment;
	struct stored_label stored = {
		.magic = SPOOL_MAGIC,
		.version = label->version,
		.kind = label->kind,
		.flags = label->flags,
		.sequence = label->sequence,
		.frame_size = label->frame_size,
		.content_size = label->content_size,
		.frame_crc = label->frame_crc,
		.sample_count = label->sample_count,
		.samples_before = label->samples_before,
		.pid = key->pid,
		.attachment_kind = key->kind,
		.id_size = key->id.size,
		.id_is_hash = key->id.is_hash,
	};

	memcpy(stored.id, key->id.bytes, key->id.size);
	if (label->flags & SPOOL_CHUNK_SKIPPABLE)
		memcpy((uint8_t *)&stored + EXTENT_OFFSET, &label->extent, EXTENT_SIZE);
	stored.crc = label_crc(&stored);
	memcpy(bytes, &stored, sizeof(stored));
}

bool spool_label_decode(const uint8_t bytes[SPOOL_LABEL_SIZE], struct spool_label *label)
{
	struct stored_label stored;

	memcpy(&stored, bytes, sizeof(stored));
	if (memcmp(stored.magic, SPOOL_MAGIC, SPOOL_MAGIC_SIZE) != 0 ||
	    stored.crc != label_crc(bytes))
		return false;
	*label = (struct spool_label){
		.version = stored.version,
		.kind = stored.kind,
		.flags = stored.flags,
		.sequence = stored.sequence,
		.frame_size = stored.frame_size,
		.content_size = stored.content_size,
		.frame_crc = stored.frame_crc,
		.sample_count = stored.sample_count,
		.samples_before = stored.samples_before,
		.attachment = {.kind = stored.attachment_kind,
			       .id = id_from_bytes(stored.id, stored.id_size),
			       .pid = stored.pid},
	};
	label->attachment.id.is_hash = stored.id_is_hash;
	memcpy(&label->extent, bytes + EXTENT_OFFSET, EXTENT_SIZE);
	return true;
}

#define QUEUE_LIMIT 8

/* A chunk that another thread compresses. */
struct queued_chunk {
	struct task task;
	struct spool_label label;
	struct buffer content;
	struct spool_compressor compressor;
	int status;
	struct unspool_error error;
};

struct spool_file {
	int fd;
	const char *name;
	spool_write_function *write; /* or NULL */
	void *context;
	pthread_mutex_t lock;
	_Atomic uint64_t size, pending_size;
	_Atomic bool has_findings;
	uint64_t sample_count;
	uint32_t sequence;
	struct unspool_error failure;

	struct pool *pool;			/* NULL if chunks are written at once */
	struct queued_chunk queue[QUEUE_LIMIT]; /* a ring of queue_size */
	size_t queue_size, queued, taken;
};

int spool_file_new(int fd, const char *name, struct spool_file **file, struct unspool_error *error)
{
	*file = calloc(1, sizeof(**file));
	TRY_ALLOC(*file, error);
	(*file)->fd = fd;
	(*file)->name = name;
	pthread_mutex_init(&(*file)->lock, NULL);
	return 0;
}

void spool_file_write_through(struct spool_file *file, spool_write_function *write, void *context)
{
	file->write = write;
	file->context = context;
}

void spool_file_restart(struct spool_file *file, int fd, const char *name)
{
	pthread_mutex_lock(&file->lock);
	file->fd = fd;
	file->name = name;
	file->size = file->pending_size = 0;
	file->has_findings = false;
	file->sample_count = 0;
	file->sequence = 0;
	pthread_mutex_unlock(&file->lock);
}

uint64_t spool_file_size(struct spool_file *file)
{
	return file->size;
}

uint64_t spool_file_pending_size(struct spool_file *file)
{
	return file->pending_size;
}

bool spool_file_is_blank(struct spool_file *file)
{
	return !file->has_findings;
}

/* Leaves room for the label before the frame, so that one write carries both. */
static int compress_chunk(struct spool_compressor *compressor, const struct buffer *content,
			  struct spool_label *label, struct unspool_error *error)
{
	size_t bound = ZSTD_compressBound(content->size);

	if (!compressor->context)
		compressor->context = ZSTD_createCCtx();
	if (content->failed || !compressor->context ||
	    !buffer_reserve(&compressor->frame, SPOOL_LABEL_SIZE + bound))
		return fail_memory(error);
	if (content->size > SPOOL_CHUNK_LIMIT)
		return fail(error, "a sample and its maps exceed the limit of %zu MiB",
			    SPOOL_CHUNK_LIMIT / MIB);
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, compressor->level);
	/* The whole chunk, at any level: a large stack repeats one that is far behind. */
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_windowLog,
			       __builtin_ctzll(SPOOL_CHUNK_TARGET));
	/* That level's own shortest match, of 7 bytes, makes stacks up to 2% larger. */
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_minMatch,
			       compressor->level == SPOOL_LEVEL_QUICK ? 5 : 0);
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_checksumFlag, 1);

	uint8_t *frame = compressor->frame.data + SPOOL_LABEL_SIZE;
	size_t size =
		ZSTD_compress2(compressor->context, frame, bound, content->data, content->size);

	/* With room for the worst case, nothing else can go wrong. */
	if (ZSTD_isError(size))
		return fail_memory(error);
	label->version = SPOOL_VERSION;
	label->frame_size = (uint32_t)size;
	label->content_size = (uint32_t)content->size;
	label->frame_crc = libdeflate_crc32(0, frame, size);
	return 0;
}

static void append(struct spool_file *file, struct spool_label *label, uint8_t *bytes)
{
	size_t size = SPOOL_LABEL_SIZE + label->frame_size;
	off_t start = lseek(file->fd, 0, SEEK_END);

	label->sequence = file->sequence++;
	label->samples_before = file->sample_count;
	file->sample_count += label->sample_count;
	spool_label_encode(label, bytes);

	int status = file->write ? file->write(file->context, file->fd, file->name, bytes, size,
					       &file->failure)
				 : file_write(file->fd, file->name, bytes, size, &file->failure);

	if (status < 0) {
		if (start >= 0)
			(void)!ftruncate(file->fd, start); /* readers cope if this fails too */
		return;
	}
	file->size += size;
	if (label->kind == SPOOL_CHUNK_PENDING)
		file->pending_size += size;
	if (spool_label_has_findings(label))
		file->has_findings = true;
}

static int write_frame(struct spool_file *file, struct spool_label *label, uint8_t *bytes,
		       struct unspool_error *error)
{
	LOCK(&file->lock);
	if (!file->failure.status)
		append(file, label, bytes);
	if (file->failure.status)
		*error = file->failure;
	return file->failure.status;
}

static void compress_queued(struct task *task)
{
	struct queued_chunk *chunk = (struct queued_chunk *)task;

	chunk->status =
		compress_chunk(&chunk->compressor, &chunk->content, &chunk->label, &chunk->error);
}

/* Writes the oldest until no more than `left` are queued. After a failure they are dropped. */
static int write_queued(struct spool_file *file, size_t left, struct unspool_error *error)
{
	int status = 0;

	while (file->queued - file->taken > left) {
		struct queued_chunk *chunk = &file->queue[file->taken++ % file->queue_size];

		pool_wait(file->pool, &chunk->task);
		if (chunk->status < 0)
			file->failure = chunk->error;
		status = write_frame(file, &chunk->label, chunk->compressor.frame.data, error);
	}
	return status;
}

int spool_file_use_pool(struct spool_file *file, struct pool *pool, struct unspool_error *error)
{
	TRY(write_queued(file, 0, error));
	file->pool = pool->width > 1 ? pool : NULL;
	file->queue_size = MIN(pool->width + 1, QUEUE_LIMIT);
	return 0;
}

void spool_file_free(struct spool_file *file)
{
	if (!file)
		return;
	(void)write_queued(file, 0, &(struct unspool_error){0});
	for (size_t i = 0; i < QUEUE_LIMIT; i++) {
		buffer_free(&file->queue[i].content);
		spool_compressor_free(&file->queue[i].compressor);
	}
	pthread_mutex_destroy(&file->lock);
	free(file);
}

int spool_file_write(struct spool_file *file, struct spool_compressor *compressor,
		     struct spool_label label, const struct buffer *content,
		     struct unspool_error *error)
{
	if (!file->pool) {
		TRY(compress_chunk(compressor, content, &label, error));
		return write_frame(file, &label, compressor->frame.data, error);
	}
	TRY(write_queued(file, file->queue_size - 1, error));

	struct queued_chunk *chunk = &file->queue[file->queued++ % file->queue_size];
	const bool is_last = label.kind == SPOOL_CHUNK_EVENTS && label.flags & SPOOL_CHUNK_CLOSES;

	chunk->task.run = compress_queued;
	chunk->label = label;
	chunk->compressor.level = compressor->level;
	chunk->content.size = 0;
	chunk->content.failed |= content->failed;
	buffer_add(&chunk->content, content->data, content->size);
	pool_submit(file->pool, &chunk->task);
	return is_last ? write_queued(file, 0, error) : 0;
}

static void add_file_data(struct buffer *content, uint64_t file_size, struct unspool_span piece)
{
	size_t start = spool_record_begin(content, SPOOL_RECORD_FILE_DATA);

	buffer_add_uleb(content, file_size);
	buffer_add_uleb(content, piece.address);
	buffer_add_uleb(content, piece.size);
	buffer_add(content, piece.data, piece.size);
	spool_record_end(content, start);
}

int spool_file_attach(struct spool_file *file, struct spool_compressor *compressor,
		      const struct attachment_key *key, uint64_t size,
		      const struct unspool_span *parts, size_t part_count,
		      struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer content = {0};
	struct spool_label label = {
		.kind = SPOOL_CHUNK_ATTACHMENT, .flags = SPOOL_CHUNK_OPENS, .attachment = *key};

	for (size_t i = 0; i < part_count; i++) {
		for (struct unspool_span rest = parts[i], piece; rest.size;
		     rest.size -= piece.size) {
			if (content.size >= SPOOL_CHUNK_TARGET) {
				TRY(spool_file_write(file, compressor, label, &content, error));
				content.size = 0;
				label.flags = 0;
			}
			piece = rest;
			piece.size = MIN(rest.size, SPOOL_CHUNK_TARGET - content.size);
			add_file_data(&content, size, piece);
			rest.address += piece.size;
			rest.data = (const uint8_t *)rest.data + piece.size;
		}
	}
	label.flags |= SPOOL_CHUNK_CLOSES;
	return spool_file_write(file, compressor, label, &content, error);
}

void spool_compressor_free(struct spool_compressor *compressor)
{
	ZSTD_freeCCtx(compressor->context);
	compressor->context = NULL;
	buffer_free(&compressor->frame);
}

size_t spool_record_begin(struct buffer *content, enum spool_record type)
{
	buffer_add_uint(content, type, 1);
	buffer_add_uint(content, 0, 4);
	return content->size;
}

void spool_record_end(struct buffer *content, size_t start)
{
	uint32_t size = (uint32_t)(content->size - start);

	if (!content->failed)
		memcpy(content->data + start - sizeof(size), &size, sizeof(size));
}
