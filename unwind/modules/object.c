#include "unwind/modules/object.h"

#include "formats/base/id.h"
#include "formats/base/table.h"

#include <errno.h>
#include <lzma.h>

#define MINIDEBUG_LIMIT (256 * MIB)

#define END_MAGIC 0x06054b50
#define ENTRY_MAGIC 0x02014b50
#define END_SIZE 22
#define END_DIRECTORY_OFFSET 16
#define LOCAL_NAME_SIZE_OFFSET 26

/* The record that points to the directory is last, but for a comment. */
static struct cursor find_directory(struct cursor archive)
{
	size_t size = cursor_left(&archive);

	for (size_t back = END_SIZE; back <= MIN(size, END_SIZE + UINT16_MAX); back++)
		if (load_u32(archive.end - back) == END_MAGIC)
			return cursor_from(archive,
					   load_u32(archive.end - back + END_DIRECTORY_OFFSET));
	return (struct cursor){0};
}

static struct cursor member_at(struct cursor archive, uint64_t offset, uint64_t size)
{
	cursor_take(&archive, offset + LOCAL_NAME_SIZE_OFFSET);

	size_t name_size = cursor_u16(&archive), extra_size = cursor_u16(&archive);

	cursor_take(&archive, name_size + extra_size);
	return cursor_split(&archive, size);
}

/* Only a member that is stored uncompressed can have been mapped. */
static struct cursor find_member(struct cursor archive, const char *wanted)
{
	struct cursor entries = find_directory(archive);

	while (cursor_u32(&entries) == ENTRY_MAGIC) {
		cursor_take(&entries, 6); /* versions and flags */

		bool is_stored = cursor_u16(&entries) == 0;

		cursor_take(&entries, 12); /* time, checksum and compressed size */

		uint32_t size = cursor_u32(&entries);
		size_t name_size = cursor_u16(&entries), extra_size = cursor_u16(&entries),
		       comment_size = cursor_u16(&entries);

		cursor_take(&entries, 8); /* disk and attributes */

		uint32_t offset = cursor_u32(&entries);
		const uint8_t *name = cursor_take(&entries, name_size + extra_size + comment_size);

		if (name && is_stored && name_size == strlen(wanted) &&
		    memcmp(name, wanted, name_size) == 0)
			return member_at(archive, offset, size);
	}
	return (struct cursor){0};
}

/* Reads the member that such a path names. The status is that of the archive. */
static int apk_read(const char *path, struct blob *content, struct stat *status,
		    struct unspool_error *error)
{
	const char *separator = strstr(path, APK_SEPARATOR),
		   *name = separator + strlen(APK_SEPARATOR);
	AUTO_FREE char *outer = strndup(path, (size_t)(separator - path));
	CLEANUP(blob_free) struct blob archive = {0};
	AUTO_CLOSE int fd = outer ? file_open_regular(outer, status, error) : fail_memory(error);

	TRY(fd);
	TRY(blob_map(&archive, fd, outer, (size_t)status->st_size, error));

	struct cursor member = find_member(cursor_over(archive.data, archive.size), name);

	if (!cursor_left(&member))
		return fail(error, "%s has no uncompressed member %s", outer, name);
	return blob_copy(content, member, error);
}

int object_adopt(struct object *object, struct blob content, uint64_t fingerprint,
		 const struct unspool_map *map, struct unspool_error *error)
{
	*object = (struct object){.file = content};

	int status = map ? elf_image_open_mapped(&object->image, &object->file, map, error)
			 : elf_image_open(&object->image, content.data, content.size, error);

	if (status < 0)
		object_close(object);
	else
		object->fingerprint = hash_mix(fingerprint, object->image.size) | 1;
	return status;
}

static int read_content(const char *path, struct blob *content, struct stat *status,
			struct unspool_error *error)
{
	AUTO_CLOSE int fd = file_open_regular(path, status, error);

	if (fd < 0 && error->system_errno == ENOENT && strstr(path, APK_SEPARATOR))
		return apk_read(path, content, status, error);
	TRY(fd);
	return blob_map(content, fd, path, (size_t)status->st_size, error);
}

int object_adopt_as(struct object *object, const char *path, struct blob content,
		    uint64_t fingerprint, const struct unspool_map *map,
		    struct unspool_error *error)
{
	if (object_adopt(object, content, fingerprint, map, error) < 0)
		return error_prefix(error, path);
	object->path = strdup(path);
	if (object->path)
		return 0;
	object_close(object);
	return fail_memory(error);
}

int object_open(struct object *object, const char *path, const struct unspool_map *map,
		struct unspool_error *error)
{
	struct stat status;
	struct blob content;

	TRY(read_content(path, &content, &status, error));
	return object_adopt_as(object, path, content,
			       hash_text(file_fingerprint(&status), strstr(path, APK_SEPARATOR)),
			       map, error);
}

int object_open_minidebug(struct object *object, const struct object *binary,
			  struct unspool_error *error)
{
	const struct elf_section *section = elf_image_section(&binary->image, ".gnu_debugdata");
	uint64_t memory_limit = MINIDEBUG_LIMIT;
	size_t read = 0, written = 0;
	struct blob content;

	if (!section)
		return 0;
	TRY(blob_allocate(&content, MINIDEBUG_LIMIT, error));

	lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, section->data, &read,
						    section->header.sh_size, content.data, &written,
						    content.size);
	int status = result == LZMA_MEM_ERROR ? fail_memory(error) : 0;

	if (result == LZMA_OK && written)
		status = blob_resize(&content, written, error);
	if (status < 0 || result != LZMA_OK || !written) {
		blob_free(&content);
		return status;
	}
	return only_fatal(object_adopt(object, content, binary->fingerprint, NULL, error), error);
}

void object_close(struct object *object)
{
	elf_image_close(&object->image);
	blob_free(&object->file);
	free(object->path);
	*object = (struct object){0};
}

struct unspool_id object_id(const struct object *object)
{
	const struct elf_image *image = &object->image;

	return image->build_id.size ? image->build_id : id_of_content(image->data, image->size);
}
