#include "formats/in/dump_folder/files.h"

#include "formats/base/text.h"

#include <stdio.h>

enum presence dump_find_member(const struct dump_folder *folder, const char *name,
			       const char *suffix, struct member *member)
{
	const struct reader *reader = folder->reader;
	char path[PATH_MAX];

	member->packed = NULL;
	if (reader->packed_folder) {
		snprintf(path, sizeof(path), "%s%s", name, suffix);
		member->packed = bundle_find(&reader->bundle, reader->packed_folder, path);
		return member->packed ? PRESENT : ABSENT;
	}
	if ((size_t)snprintf(path, sizeof(path), "%s/%s%s", folder->path, name, suffix) >=
		    sizeof(path) ||
	    !realpath(path, member->path) || stat(member->path, &member->status) < 0)
		return ABSENT;
	return starts_with(member->path, folder->path) && member->path[strlen(folder->path)] == '/'
		       ? PRESENT
		       : OUTSIDE;
}

int dump_open_member(const struct dump_folder *folder, const char *name, struct member *member,
		     struct unspool_error *error)
{
	enum presence presence = dump_find_member(folder, name, "", member);

	if (presence == ABSENT)
		return fail(error,
			    "%s is missing; a snapshot needs regs.txt, maps.txt and stack.data",
			    name);
	if (presence == OUTSIDE)
		return fail(error,
			    "%s is a link that leads out of the folder; put a copy in its place",
			    name);
	if (!member->packed)
		return file_open_regular(member->path, &member->status, error);

	int fd = bundle_extract(&folder->reader->bundle, member->packed, error);

	if (fd >= 0 && fstat(fd, &member->status) < 0) {
		close(fd);
		return fail_errno(error, "%s", name);
	}
	return fd;
}

int dump_text_read(struct dump_text *text, int fd, struct unspool_error *error)
{
	TRY(file_read_all(fd, text->name, DUMP_TEXT_LIMIT, &text->content, error));
	text->rest = buffer_text(&text->content);
	if (!text->rest)
		return fail_memory(error);
	if (strlen(text->rest) != text->content.size)
		return fail(error, "%s has NUL bytes, as UTF-16 does; save it as UTF-8",
			    text->name);
	text->rest = text_skip_byte_order_mark(text->rest);
	return 0;
}

char *dump_text_line(struct dump_text *text)
{
	while (text->rest && *text->rest) {
		char *line = text->rest + strspn(text->rest, " \t");
		char *end = line + strcspn(line, "\r\n");

		text->rest = end + (starts_with(end, "\r\n") ? 2 : *end != 0);
		text->line++;
		*end = 0;
		text_trim_end(line);
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

void dump_text_free(struct dump_text *text)
{
	buffer_free(&text->content);
}
