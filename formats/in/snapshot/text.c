#include "formats/in/snapshot/text.h"

#include "formats/base/text.h"

int snapshot_text_read(struct snapshot_text *text, int fd, struct unspool_error *error)
{
	TRY(file_read_all(fd, text->name, SNAPSHOT_TEXT_LIMIT, &text->content, error));
	text->rest = buffer_text(&text->content);
	if (!text->rest)
		return fail_memory(error);
	if (strlen(text->rest) != text->content.size)
		return fail(error, "%s has NUL bytes, as UTF-16 does; save it as UTF-8",
			    text->name);
	text->rest = text_skip_byte_order_mark(text->rest);
	return 0;
}

char *snapshot_text_line(struct snapshot_text *text)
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

void snapshot_text_free(struct snapshot_text *text)
{
	buffer_free(&text->content);
}
