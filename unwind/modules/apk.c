#include "unwind/modules/apk.h"

#include "formats/base/cursor.h"

#define END_MAGIC 0x06054b50
#define ENTRY_MAGIC 0x02014b50
#define END_SIZE 22
#define END_DIRECTORY_OFFSET 16
#define LOCAL_NAME_SIZE_OFFSET 26

/* The record that points to the directory is last, but for a comment. */
static struct cursor find_directory(struct cursor archive)
{
	size_t size = cursor_left(&archive);

	for (size_t back = END_SIZE; back <= MIN(size, END_SIZE + UINT16_MAX); back++) {
		if (load_u32(archive.end - back) == END_MAGIC) {
			cursor_take(&archive, load_u32(archive.end - back + END_DIRECTORY_OFFSET));
			return archive;
		}
	}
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

int apk_read(const char *path, struct blob *content, struct stat *status,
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
	TRY(blob_allocate(content, cursor_left(&member), error));
	memcpy(content->data, member.at, content->size);
	return 0;
}
