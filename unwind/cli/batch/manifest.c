#include "unwind/cli/batch/manifest.h"
#include "formats/base/file.h"

struct lines {
	VECTOR(const char *) list;
};

static void lines_free(struct lines *lines)
{
	free(lines->list.items);
}

int manifest_write(struct buffer *text, struct output *output, struct unspool_error *error)
{
	CLEANUP(lines_free) struct lines lines = {0};
	CLEANUP(buffer_free) struct buffer sorted = {0};
	char *rest = buffer_text(text);

	if (!rest)
		return fail_memory(error);
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (*line && !vector_push(&lines.list, line))
			return fail_memory(error);
	vector_sort(&lines.list, compare_texts);
	vector_for_each (line, &lines.list)
		buffer_printf(&sorted, "%s\n", *line);
	if (sorted.failed)
		return fail_memory(error);
	TRY(file_write(output->fd, output->name, sorted.data, sorted.size, error));
	return output_commit(output, error);
}
