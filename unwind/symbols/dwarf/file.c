#include "unwind/symbols/dwarf/file.h"

static const char *const section_names[DEBUG_SECTION_COUNT] = {
	[DEBUG_INFO] = "info",	       [DEBUG_ABBREV] = "abbrev",
	[DEBUG_STR] = "str",	       [DEBUG_STR_OFFSETS] = "str_offsets",
	[DEBUG_ADDR] = "addr",	       [DEBUG_RANGES] = "ranges",
	[DEBUG_RNGLISTS] = "rnglists", [DEBUG_LINE] = "line",
	[DEBUG_LINE_STR] = "line_str", [DEBUG_CU_INDEX] = "cu_index",
};

static bool is_named(const char *name, const char *stem, const char *suffix)
{
	if (!starts_with(name, ".debug_") && !starts_with(name, ".zdebug_"))
		return false;
	name = strchr(name, '_') + 1;
	return starts_with(name, stem) && strcmp(name + strlen(stem), suffix) == 0;
}

/* The last of its name: in a .dwo file, gcc puts sections of type units before the real one. */
static const struct elf_section *find_section(const struct dw_file *file, enum dw_section_id id)
{
	const char *suffix = file->is_split && id != DEBUG_CU_INDEX ? ".dwo" : "";
	const struct elf_section *found = NULL;

	vector_for_each (section, &file->image->sections)
		if (section->data && is_named(section->name, section_names[id], suffix))
			found = section;
	return found;
}

static void load_section(struct dw_file *file, enum dw_section_id id)
{
	const struct elf_section *source = find_section(file, id);
	struct dw_section *section = &file->sections[id];
	struct unspool_error error;

	section->loaded = true;
	if (source && elf_section_content(file->image, source, &section->storage, &section->content,
					  &error) < 0)
		dw_note_error(file->context, &error);
	file->context->allowance += cursor_left(&section->content) * DW_ALLOWANCE_PER_BYTE;
}

struct cursor dw_section_at(struct dw_file *file, enum dw_section_id id, uint64_t offset)
{
	if (!file->sections[id].loaded)
		load_section(file, id);
	return cursor_from(file->sections[id].content, offset);
}

void dw_file_free(struct dw_file *file)
{
	for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
		blob_free(&file->sections[id].storage);
	free(file->units.items);
	table_free(&file->abbreviations);
}

struct cursor dw_take_unit(struct cursor *section, uint8_t *offset_size)
{
	uint64_t length = cursor_u32(section);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	if (length == UINT32_MAX)
		length = cursor_u64(section);
	return cursor_split(section, length);
}

void dw_note_error(struct dw_context *context, const struct unspool_error *error)
{
	if (error_is_fatal(error)) {
		context->failed = true;
		context->failure = *error;
	}
}

void *dw_alloc(struct dw_context *context, size_t size)
{
	void *memory = arena_alloc(&context->arena, size);

	return dw_allocated(context, memory) ? memset(memory, 0, size) : NULL;
}

const char *dw_join_path(struct dw_context *context, const char *directory, const char *name)
{
	if (!directory || !name || name[0] == '/')
		return name;

	size_t size = strlen(directory) + strlen(name) + sizeof("/");
	char *path = dw_spend(context, size) ? dw_alloc(context, size) : NULL;

	if (path)
		stpcpy(stpcpy(stpcpy(path, directory), ends_with(directory, "/") ? "" : "/"), name);
	return path;
}
