#include "capture/embed/embedder.h"

#include "capture/system/file_view.h"
#include "formats/base/id.h"
#include "formats/spool/reduce.h"
#include "formats/spool/store.h"

#include <stdio.h>

/* Small, because samples wait while a chunk is written. */
#define STEP (256 * KIB)
#define LARGE_FILE (16 * MIB)
/* Renaming or deleting a file looks like a change too, but only once. */
#define ATTEMPTS 3

struct copy {
	struct module_copier *copier;
	const struct module_file *source;
	struct stat before;
	struct elf_parts parts;
	uintptr_t image; /* where the file was mapped while the parts were chosen */
	uint64_t size;
	struct buffer content;
	struct spool_label label;
	struct output entry;
};

static int fail_changed(struct unspool_error *error)
{
	return fail(error, "it was overwritten before it could be copied");
}

static bool is_unchanged(const struct copy *copy)
{
	struct stat now;

	return fstat(copy->source->fd, &now) == 0 &&
	       file_fingerprint(&now) == file_fingerprint(&copy->before);
}

static int check_id(const struct copy *copy, const struct elf_image *image,
		    struct unspool_error *error)
{
	const struct module_file *source = copy->source;
	struct unspool_id id = image->build_id;

	if (source->id.is_hash && file_fingerprint(&copy->before) == source->fingerprint)
		return 0;
	if (source->id.is_hash)
		TRY(id_of_file(source->fd, source->path, source->elf_offset, image->size, &id,
			       error));
	return id_equal(&id, &source->id) ? 0 : fail_changed(error);
}

static int choose_parts(struct copy *copy, struct unspool_error *error)
{
	const struct module_file *source = copy->source;
	CLEANUP(file_view_close) struct file_view view = {0};
	CLEANUP(elf_image_close) struct elf_image image = {0};

	TRY(file_view_open(&view, source->fd, source->path, source->size, error));
	if (source->size > LARGE_FILE)
		TRY(file_view_shed(&view, error));
	TRY(elf_image_open(&image, view.content.data + source->elf_offset,
			   source->size - source->elf_offset, error));
	TRY(check_id(copy, &image, error));
	TRY(elf_parts_choose(&copy->parts, &image, copy->copier->embed,
			     copy->copier->keeps_frame_code, error));
	copy->image = (uintptr_t)image.data;
	copy->size = elf_parts_size(&image);
	if (copy->size > SPOOL_ATTACHMENT_LIMIT)
		return fail(error, "it is larger than 16 GiB");
	return view.cut ? fail_changed(error) : 0;
}

/* Reading, unlike mapping, leaves nothing resident. */
static int add_bytes(struct copy *copy, const struct unspool_span *part, uint64_t done, size_t size,
		     struct unspool_error *error)
{
	const struct module_file *source = copy->source;
	uint8_t *room = buffer_reserve(&copy->content, size);

	TRY_ALLOC(room, error);
	if (copy->copier->abandoned)
		return fail(error, "interrupted");
	copy->content.size += size;
	if ((uintptr_t)part->data == copy->image + part->address)
		return file_read_at(source->fd, source->path,
				    source->elf_offset + part->address + done, room, size, error);
	memcpy(room, (const uint8_t *)part->data + done, size);
	return 0;
}

static int write_chunk(struct copy *copy, struct unspool_error *error)
{
	struct module_copier *copier = copy->copier;
	struct spool_compressor *compressor = &copier->compressor;
	int status = spool_file_write(copier->file, compressor, copy->label, &copy->content, error);

	copier->recording_failed = status < 0 && status != UNSPOOL_ERROR_MEMORY;
	TRY(status);
	copier->attached += SPOOL_LABEL_SIZE +
			    ZSTD_findFrameCompressedSize(compressor->frame.data + SPOOL_LABEL_SIZE,
							 ZSTD_compressBound(copy->content.size));
	copy->content.size = 0;
	copy->label.flags = 0;
	return 0;
}

static int attach_piece(struct copy *copy, const struct unspool_span *part, uint64_t done,
			size_t size, struct unspool_error *error)
{
	if (copy->content.size >= STEP)
		TRY(write_chunk(copy, error));

	size_t start = spool_record_begin(&copy->content, SPOOL_RECORD_FILE_DATA);

	buffer_add_uleb(&copy->content, copy->size);
	buffer_add_uleb(&copy->content, part->address + done);
	buffer_add_uleb(&copy->content, size);
	TRY(add_bytes(copy, part, done, size, error));
	spool_record_end(&copy->content, start);
	return 0;
}

static int store_piece(struct copy *copy, const struct unspool_span *part, uint64_t done,
		       size_t size, struct unspool_error *error)
{
	copy->content.size = 0;
	TRY(add_bytes(copy, part, done, size, error));
	if (lseek(copy->entry.fd, (off_t)(part->address + done), SEEK_SET) < 0)
		return fail_errno(error, "cannot write %s", copy->entry.name);
	return file_write(copy->entry.fd, copy->entry.name, copy->content.data, size, error);
}

static int copy_parts(struct copy *copy, typeof(store_piece) *put, struct unspool_error *error)
{
	vector_for_each (part, &copy->parts.list)
		for (uint64_t done = 0; done < part->size; done += STEP)
			TRY(put(copy, part, done, MIN(part->size - done, STEP), error));
	return is_unchanged(copy) ? 0 : fail_changed(error);
}

static int attach(struct copy *copy, struct unspool_error *error)
{
	copy->label = (struct spool_label){
		.kind = SPOOL_CHUNK_ATTACHMENT,
		.flags = SPOOL_CHUNK_OPENS,
		.attachment = {.kind = ATTACHMENT_ELF, .id = copy->source->id}};
	TRY(copy_parts(copy, attach_piece, error));
	copy->label.flags |= SPOOL_CHUNK_CLOSES;
	return write_chunk(copy, error);
}

/* Whether everyone can read this very file, through every folder of its path. */
static bool is_public(const struct copy *copy)
{
	AUTO_FREE char *path = realpath(copy->source->path, NULL);
	struct stat status;

	if (!path || stat(path, &status) < 0 || status.st_dev != copy->before.st_dev ||
	    status.st_ino != copy->before.st_ino || (status.st_mode & 0044) != 0044)
		return false;
	for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
		*slash = 0;
		if (stat(path, &status) < 0 || (status.st_mode & 0011) != 0011)
			return false;
	}
	return true;
}

static enum store_entry entry_kind(const struct module_copier *copier)
{
	return copier->embed == UNSPOOL_EMBED_FULL ? STORE_FULL : STORE_TABLES;
}

static int store(struct copy *copy, struct unspool_error *error)
{
	char path[PATH_MAX];

	if (!store_path(copy->copier->store, &copy->source->id, entry_kind(copy->copier), path))
		return fail(error, "the store's path is too long");
	TRY(output_open_replacement(&copy->entry, path, is_public(copy) ? 0644 : 0600, error));
	TRY(copy_parts(copy, store_piece, error));
	if (ftruncate(copy->entry.fd, (off_t)copy->size) < 0 || fsync(copy->entry.fd) < 0)
		return fail_errno(error, "cannot write %s", path);
	return output_commit(&copy->entry, error);
}

static int attempt(struct copy *copy, struct unspool_error *error)
{
	/* A file that is half written may have the right build ID already. */
	if (fstat(copy->source->fd, &copy->before) < 0 ||
	    (uint64_t)copy->before.st_size != copy->source->size)
		return fail_changed(error);
	TRY(choose_parts(copy, error));
	if (!copy->parts.list.count)
		return 0;
	return copy->copier->store ? store(copy, error) : attach(copy, error);
}

int module_copy(struct module_copier *copier, const struct module_file *source,
		struct unspool_error *error)
{
	if (copier->store && store_has(copier->store, &source->id, entry_kind(copier)))
		return 0;
	for (int count = 1;; count++) {
		struct copy copy = {.copier = copier, .source = source};
		int status = copier->abandoned ? fail(error, "interrupted") : attempt(&copy, error);

		output_close(&copy.entry);
		elf_parts_free(&copy.parts);
		buffer_free(&copy.content);
		if (status == 0 || count == ATTEMPTS || is_unchanged(&copy))
			return status;
	}
}
