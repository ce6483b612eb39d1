#include "formats/elf/compose.h"
#include "unwind/symbols/dwarf/index.h"

#include <limits.h>

static struct dw_split *new_split(struct dw_splits *splits, struct dw_context *context)
{
	struct dw_split *split = dw_alloc(context, sizeof(*split));

	if (split) {
		split->file = (struct dw_file){
			.context = context, .image = &split->image, .is_split = true};
		split->next = splits->opened;
		splits->opened = split;
	}
	return split;
}

static void close_newest(struct dw_splits *splits)
{
	struct dw_split *split = splits->opened;

	splits->opened = split->next;
	dw_file_free(&split->file);
	elf_image_close(&split->image);
	blob_free(&split->content);
}

static int map_image(struct dw_split *split, const char *path, struct unspool_error *error)
{
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(path, &status, error);

	TRY(fd);
	TRY(blob_map(&split->content, fd, path, status.st_size, error));
	return elf_image_open(&split->image, split->content.data, split->content.size, error);
}

static struct dw_split *open_file(struct dw_splits *splits, struct dw_context *context,
				  const char *path)
{
	struct dw_split *split = path ? new_split(splits, context) : NULL;
	struct unspool_error error = {0};

	if (!split)
		return NULL;
	split->path = arena_text(&context->arena, path, strlen(path));
	if (dw_allocated(context, split->path) && map_image(split, path, &error) == 0)
		return split;
	dw_note_error(context, &error);
	close_newest(splits);
	return NULL;
}

/* Takes the newest split, and closes it unless it has the unit. */
static struct dw_unit *match_unit(struct dw_splits *splits, struct dw_split *split,
				  const struct dw_unit *skeleton)
{
	struct dw_entry root;

	if (!split)
		return NULL;
	dw_list_units(&split->file);
	vector_for_each (unit, &split->file.units) {
		if (dw_open_unit(unit, &root) && unit->split_id == skeleton->split_id) {
			unit->skeleton = skeleton;
			unit->base_address = skeleton->base_address;
			return unit;
		}
	}
	close_newest(splits);
	return NULL;
}

/* DWARF's DW_SECT_ numbers, which older versions of dwarf.h lack. */
enum {
	COLUMN_INFO = 1,
	COLUMN_ABBREV = 3,
	COLUMN_STR_OFFSETS = 6,
	COLUMN_RNGLISTS = 8,
};

/* The section that a column of a package's index is about, or -1 if it isn't needed. */
static int column_section(uint32_t column, uint16_t version)
{
	switch (column) {
	case COLUMN_INFO:
		return DEBUG_INFO;
	case COLUMN_ABBREV:
		return DEBUG_ABBREV;
	case COLUMN_STR_OFFSETS:
		return DEBUG_STR_OFFSETS;
	case COLUMN_RNGLISTS:
		return version == 5 ? DEBUG_RNGLISTS : -1;
	default:
		return -1;
	}
}

/* Steps over the hash table of an index. Returns the unit's row counted from 1, or 0. */
static uint32_t find_row(struct cursor *index, uint32_t slots, uint64_t id)
{
	const uint8_t *ids = cursor_take_array(index, slots, sizeof(uint64_t));
	const uint8_t *rows = cursor_take_array(index, slots, sizeof(uint32_t));

	for (uint64_t probe = 0; !index->failed && probe < slots; probe++) {
		size_t slot = (id + probe * (id >> 32 | 1)) & (slots - 1);
		uint32_t row = load_u32(rows + slot * sizeof(uint32_t));

		if (!row || load_u64(ids + slot * sizeof(uint64_t)) == id)
			return row;
	}
	return 0;
}

static struct dw_split *open_share(struct dw_splits *splits, uint64_t id)
{
	struct dw_file *package = &splits->package->file;
	struct cursor index = dw_section_at(package, DEBUG_CU_INDEX, 0);
	uint16_t version = (uint16_t)cursor_u32(&index);
	size_t row_size = cursor_u32(&index) * sizeof(uint32_t), rows = cursor_u32(&index);
	uint32_t row = find_row(&index, cursor_u32(&index), id);
	const uint8_t *columns = cursor_take(&index, row_size);
	const uint8_t *offsets = cursor_take_array(&index, rows, row_size);
	const uint8_t *sizes = cursor_take_array(&index, rows, row_size);

	if (index.failed || !row || row > rows)
		return NULL;

	struct dw_split *share = new_split(splits, package->context);

	if (!share)
		return NULL;
	share->file.sections[DEBUG_STR] = (struct dw_section){
		.content = dw_section_at(package, DEBUG_STR, 0), .loaded = true};
	for (size_t at = 0; at < row_size; at += sizeof(uint32_t)) {
		int section = column_section(load_u32(columns + at), version);
		size_t cell = (row - 1) * row_size + at;

		if (section < 0)
			continue;

		struct cursor rest = dw_section_at(package, section, load_u32(offsets + cell));

		share->file.sections[section] = (struct dw_section){
			.content = cursor_split(&rest, load_u32(sizes + cell)), .loaded = true};
	}
	return share;
}

/* The package of both `program` and `program.debug` is `program.dwp`. */
static void seek_package(struct dw_splits *splits, struct dw_context *context)
{
	size_t length = strlen(splits->path);
	char path[PATH_MAX];

	splits->package_sought = true;
	if (ends_with(splits->path, ".debug"))
		length -= strlen(".debug");
	if (snprintf(path, sizeof(path), "%.*s.dwp", (int)length, splits->path) < (int)sizeof(path))
		splits->package = open_file(splits, context, path);
}

static struct dw_unit *find_in(struct dw_splits *splits, const struct dw_unit *skeleton,
			       const char *directory, const char *name)
{
	struct dw_context *context = skeleton->file->context;
	const char *path = dw_join_path(context, directory, name);

	return match_unit(splits, open_file(splits, context, path), skeleton);
}

static struct dw_unit *find_nearby(struct dw_splits *splits, const struct dw_unit *skeleton,
				   const char *name)
{
	struct dw_context *context = skeleton->file->context;
	size_t length = path_base(splits->path) - splits->path;
	const char *directory = length ? arena_text(&context->arena, splits->path, length) : ".";
	struct dw_unit *unit = NULL;

	if (!splits->package_sought && !splits->package)
		seek_package(splits, context);
	if (splits->package)
		unit = match_unit(splits, open_share(splits, skeleton->split_id), skeleton);
	if (unit || !dw_allocated(context, directory))
		return unit;
	if (splits->uses_host || name[0] != '/')
		unit = find_in(splits, skeleton, directory, name);
	return unit || !strchr(name, '/') ? unit
					  : find_in(splits, skeleton, directory, path_base(name));
}

static void open_carried(struct dw_splits *splits, struct dw_context *context)
{
	while (cursor_left(&splits->carried)) {
		struct cursor bytes = elf_take_part(&splits->carried);
		struct dw_split *split = new_split(splits, context);
		struct unspool_error error;
		struct dw_entry root;

		if (!split)
			return;
		if (elf_image_open(&split->image, (void *)bytes.at, cursor_left(&bytes), &error) <
		    0) {
			dw_note_error(context, &error);
		} else if (elf_image_section(&split->image, ".debug_cu_index")) {
			splits->package = split;
		} else {
			dw_list_units(&split->file);
			vector_for_each (unit, &split->file.units)
				if (dw_open_unit(unit, &root))
					dw_allocated(context, table_put(&splits->carried_units,
									unit->split_id, unit));
		}
	}
}

static struct dw_unit *find_carried(struct dw_splits *splits, const struct dw_unit *skeleton)
{
	open_carried(splits, skeleton->file->context);

	struct dw_unit *unit = table_get(&splits->carried_units, skeleton->split_id);

	if (!unit)
		return splits->package ? match_unit(splits, open_share(splits, skeleton->split_id),
						    skeleton)
				       : NULL;
	unit->skeleton = skeleton;
	unit->base_address = skeleton->base_address;
	return unit;
}

struct dw_unit *dw_splits_find(struct dw_splits *splits, const struct dw_unit *skeleton,
			       const struct dw_entry *root)
{
	const char *name = dw_string(skeleton, root->fields[FIELD_SPLIT_NAME]);
	struct dw_unit *unit = name ? find_carried(splits, skeleton) : NULL;

	if (!unit && name && splits->path)
		unit = find_nearby(splits, skeleton, name);
	if (unit || !name || !splits->uses_host)
		return unit;
	return find_in(splits, skeleton, dw_string(skeleton, root->fields[FIELD_DIRECTORY]), name);
}

void dw_splits_free(struct dw_splits *splits)
{
	table_free(&splits->carried_units);
	while (splits->opened)
		close_newest(splits);
}
