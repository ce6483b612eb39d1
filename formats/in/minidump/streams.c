#include "formats/in/minidump/minidump.h"

#include <iconv.h>
#include <limits.h>

struct cursor minidump_range(struct minidump *dump, uint64_t offset, uint64_t size)
{
	dump->lacks_bytes |= !range_fits(offset, size, dump->file.size);
	offset = MIN(offset, dump->file.size);
	return cursor_over(dump->file.data + offset, MIN(size, dump->file.size - offset));
}

struct cursor minidump_follow(struct minidump *dump, struct cursor *fields)
{
	uint32_t size = cursor_u32(fields);

	return minidump_range(dump, cursor_u32(fields), size);
}

struct cursor minidump_stream(struct minidump *dump, enum minidump_stream type)
{
	for (struct cursor entries = dump->directory; cursor_left(&entries);) {
		bool wanted = cursor_u32(&entries) == type;
		struct cursor content = minidump_follow(dump, &entries);

		if (wanted)
			return content;
	}
	return cursor_over(NULL, 0);
}

struct cursor minidump_list(struct minidump *dump, enum minidump_stream type, size_t entry_size)
{
	struct cursor list = minidump_stream(dump, type);
	uint64_t count = cursor_u32(&list);

	/* Some writers align the entries. */
	if (cursor_left(&list) == count * entry_size + sizeof(uint32_t))
		cursor_u32(&list);

	size_t kept = MIN(MIN(count, MINIDUMP_LIST_LIMIT), cursor_left(&list) / entry_size);

	dump->lacks_bytes |= kept < count;
	return cursor_over(list.at, kept * entry_size);
}

const char *minidump_text(struct reader *reader, struct minidump *dump, uint64_t offset)
{
	struct cursor head = minidump_range(dump, offset, sizeof(uint32_t));
	struct cursor wide = minidump_range(dump, offset + sizeof(uint32_t), cursor_u32(&head));
	iconv_t converter = iconv_open("UTF-8", "UTF-16LE");
	char text[PATH_MAX], *in = (char *)wide.at, *out = text;

	if (converter == (iconv_t)-1)
		return NULL;
	iconv(converter, &in, &(size_t){cursor_left(&wide)}, &out, &(size_t){sizeof(text) - 1});
	iconv_close(converter);
	*out = 0;
	return strings_intern(&reader->strings, text);
}
