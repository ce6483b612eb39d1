#include "capture/triggers/loaded_files.h"

#include "capture/system/proc.h"
#include "formats/base/table.h"

#include <stdio.h>

/* Each level has a file open. */
#define DEPTH_LIMIT 16

struct survey {
	const struct options *options;
	file_visitor *visit;
	void *context;
	struct table seen; /* by identity */
	unsigned depth;
};

static void survey_close(struct survey *survey)
{
	table_free(&survey->seen);
}

static const char *dynamic_string(const struct elf_image *image, uint64_t offset)
{
	struct cursor strings = elf_image_dynamic_target(image, DT_STRTAB);

	cursor_take(&strings, offset);
	return cursor_string(&strings);
}

/* The folders that a file names for its libraries, with colons between. */
static const char *own_folders(const struct binary *binary, struct buffer *folders)
{
	static const int64_t tags[] = {DT_RUNPATH, DT_RPATH};
	AUTO_FREE char *path = realpath(binary->path, NULL);
	uint64_t offset;

	for (size_t i = 0; path && i < ARRAY_SIZE(tags); i++) {
		struct cursor entries = elf_image_dynamic(&binary->image);

		if (!elf_image_next_dynamic(&binary->image, &entries, tags[i], &offset))
			continue;

		const char *text = dynamic_string(&binary->image, offset);

		for (struct cursor rest = cursor_over(text, strlen(text)); cursor_left(&rest);)
			if (cursor_skip_text(&rest, "$ORIGIN") ||
			    cursor_skip_text(&rest, "${ORIGIN}"))
				buffer_add(folders, path, (size_t)(path_base(path) - path));
			else
				buffer_add_char(folders, (char)cursor_u8(&rest));
		buffer_add_char(folders, ':');
	}
	return buffer_text(folders);
}

static int add_file(struct survey *survey, const struct binary *binary, bool with_needs,
		    struct unspool_error *error);

static int add_library(struct survey *survey, const char *name, const struct binary *user,
		       struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary library = {.wanted = user->image.machine};
	CLEANUP(buffer_free) struct buffer folders = {0};
	int found = binary_find_library(&library, name, own_folders(user, &folders), error);

	return found > 0 ? add_file(survey, &library, true, error) : found;
}

/* The loader of a program is its C library too, if that is musl. */
static int add_needs(struct survey *survey, const struct binary *binary,
		     struct unspool_error *error)
{
	const struct elf_image *image = &binary->image;
	const GElf_Phdr *loader = elf_image_segment(image, PT_INTERP);
	struct cursor path = loader ? elf_image_at(image, loader->p_vaddr) : (struct cursor){0};
	struct cursor entries = elf_image_dynamic(image);

	if (loader)
		TRY(add_library(survey, cursor_string(&path), binary, error));
	for (uint64_t offset; elf_image_next_dynamic(image, &entries, DT_NEEDED, &offset);)
		TRY(add_library(survey, dynamic_string(image, offset), binary, error));
	return 0;
}

static int add_file(struct survey *survey, const struct binary *binary, bool with_needs,
		    struct unspool_error *error)
{
	if (table_get_number(&survey->seen, binary->identity))
		return 0;
	if (!table_put_number(&survey->seen, binary->identity, 1))
		return fail_memory(error);
	TRY(survey->visit(survey->context, binary, error));
	survey->depth++;

	int status =
		with_needs && survey->depth < DEPTH_LIMIT ? add_needs(survey, binary, error) : 0;

	survey->depth--;
	return status;
}

static int add_named(struct survey *survey, const char *name, struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary binary = {0};

	if (binary_find(&binary, name, survey->options, error) == 0)
		return add_file(survey, &binary, true, error);
	return error_is_fatal(error) ? error->status : 0;
}

static int add_mapped(struct survey *survey, uint32_t pid, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	CLEANUP(binary_close) struct binary binary = {0};
	AUTO_FREE line_list lines = {0};

	TRY(proc_code_maps(pid, &text, &lines, error));
	vector_for_each (line, &lines) {
		int found = binary_open_mapped(&binary, pid, &line->map, error);

		TRY(found > 0 ? add_file(survey, &binary, false, error) : found);
	}
	return 0;
}

static int add_preloaded(struct survey *survey, const char *list, struct unspool_error *error)
{
	AUTO_FREE char *copy = strdup(list ?: "");
	char *rest = copy;

	if (!copy)
		return fail_memory(error);
	for (const char *name; (name = strtok_r(rest, ": ", &rest));)
		TRY(add_named(survey, name, error));
	return 0;
}

/* Any word of a command may be the real program, as in `env LD_PRELOAD=x ./app'. */
static int add_likely(struct survey *survey, struct unspool_error *error)
{
	static const char preload[] = "LD_PRELOAD=";
	char **command = survey->options->command;

	for (char **word = command; word && *word; word++) {
		if (starts_with(*word, preload))
			TRY(add_preloaded(survey, *word + strlen(preload), error));
		else if (word == command || (strchr(*word, '/') && access(*word, X_OK) == 0))
			TRY(add_named(survey, *word, error));
	}
	return add_preloaded(survey, getenv("LD_PRELOAD"), error);
}

int loaded_files_visit(const struct options *options, const char *const *others,
		       file_visitor *visit, void *context, struct unspool_error *error)
{
	CLEANUP(survey_close)
	struct survey survey = {.options = options, .visit = visit, .context = context};

	vector_for_each (pid, &options->pids)
		TRY(add_mapped(&survey, *pid, error));
	if (!options->pids.count)
		TRY(add_likely(&survey, error));
	for (; *others; others++)
		TRY(add_named(&survey, *others, error));
	return 0;
}
