#include "unwind/modules/finder.h"

#include "formats/base/id.h"
#include "formats/elf/compose.h"

#include <libdeflate.h>

/* How to recognise the right file: by ID or, for a binary without one, by .gnu_debuglink's CRC. */
struct wanted {
	const struct search_path *search;
	struct unspool_id id;
	bool has_crc;
	uint32_t crc;
	const struct object *binary;   /* whose layout it must have; NULL for a supplement */
	struct unspool_error *setback; /* the last reason for going without that is worth telling */
};

int debug_file_align(struct object *debug, const struct object *binary, struct unspool_error *error)
{
	if (layout_align_debug_file(&debug->image, &binary->image))
		return 0;
	return fail(error,
		    "%s: not used for names or lines, as its code is laid out differently despite "
		    "its ID; give the debug file that was split from the file that ran",
		    debug->path ?: "the recording's debug file");
}

static struct cursor link_section(const struct object *object, const char *name)
{
	return elf_section_bytes(elf_image_section(&object->image, name));
}

struct supplement_link {
	const char *name;
	struct unspool_id id;
	bool is_own; /* the file is the supplement */
};

/* DWARF 5 has the same section in both files, where GNU's form leads to a build ID. */
static struct supplement_link read_supplement_link(const struct object *object)
{
	struct cursor standard = link_section(object, ".debug_sup");
	struct cursor link =
		cursor_left(&standard) ? standard : link_section(object, ".gnu_debugaltlink");
	struct supplement_link found = {0};

	if (cursor_left(&standard)) {
		cursor_u16(&link);
		found.is_own = cursor_u8(&link);
	}
	found.name = cursor_string(&link);
	if (cursor_left(&standard))
		link = cursor_split(&link, cursor_uleb(&link));
	found.id = id_from_bytes(link.at, cursor_left(&link));
	return found;
}

static bool is_wanted(const struct object *object, const struct wanted *wanted)
{
	struct supplement_link link = read_supplement_link(object);

	if (link.is_own)
		return id_equal(&link.id, &wanted->id);
	if (object->path && search_path_vouches(wanted->search, object->path, &wanted->id))
		return true;
	if (wanted->has_crc &&
	    libdeflate_crc32(0, object->file.data, object->file.size) == wanted->crc)
		return true;

	struct unspool_id id = object_id(object);

	return id_equal(&id, &wanted->id);
}

static int worth(const struct object *object)
{
	const struct elf_image *image = &object->image;

	return 4 * elf_image_has_dwarf(&object->image) +
	       2 * !!elf_image_section(image, ".debug_frame") +
	       !!elf_image_section(image, ".symtab");
}

/* Leaves in `best` the wanted candidate that has most to offer, if that is more than `floor`. */
static int pick(const struct candidates *candidates, const struct wanted *wanted, int floor,
		struct object *best, struct unspool_error *error)
{
	vector_for_each (path, &candidates->paths) {
		CLEANUP(object_close) struct object object = {0};

		TRY(only_fatal(search_path_open(wanted->search, *path, NULL, &object, error),
			       error));
		if (!object.fingerprint || worth(&object) <= floor || !is_wanted(&object, wanted))
			continue;
		if (wanted->binary &&
		    debug_file_align(&object, wanted->binary, wanted->setback) < 0)
			continue;
		floor = worth(&object);
		object_close(best);
		*best = object;
		object = (struct object){0};
		if (elf_image_has_dwarf(&best->image))
			break;
	}
	return 0;
}

static int fetch_if_lacking(struct search_path *search, const struct wanted *wanted,
			    struct object *best, struct unspool_error *error)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};

	if (!elf_image_has_dwarf(&best->image) &&
	    search_path_fetch(search, &wanted->id, true, &candidates, error) < 0) {
		*wanted->setback = *error;
		return error_is_fatal(error) ? error->status : 0;
	}
	return pick(&candidates, wanted, best->fingerprint ? worth(best) : -1, best, error);
}

const char *debug_link_name(const struct object *binary)
{
	return cursor_string_at(link_section(binary, ".gnu_debuglink"), 0);
}

static int find_debug_file(struct search_path *search, const struct unspool_map *map,
			   struct module_files *files, struct unspool_error *setback,
			   struct unspool_error *error)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};
	const struct object *binary = &files->binary;
	struct wanted wanted = {.search = search,
				.id = binary->image.build_id.size ? binary->image.build_id
								  : map->id,
				.binary = binary,
				.setback = setback};
	struct cursor link = link_section(binary, ".gnu_debuglink");
	const char *name = cursor_string(&link);

	cursor_take(&link, ~strlen(name) & 3);
	wanted.crc = cursor_u32(&link);
	wanted.has_crc = !link.failed && !binary->image.build_id.size;
	TRY(search_path_debug_files(search, &wanted.id, &candidates, error));
	if (!link.failed)
		TRY(search_path_linked_files(search, name, map->path, binary->path, &candidates,
					     error));
	/* The copy in use may be a reduced or stripped one, and the original still be around. */
	if (wanted.id.size)
		TRY(search_path_binaries(search, map, &candidates, error));
	TRY(pick(&candidates, &wanted, MAX(worth(binary), worth(&files->debug)), &files->debug,
		 error));
	return fetch_if_lacking(search, &wanted, &files->debug, error);
}

static int take_carried_supplement(struct module_files *files, const struct wanted *wanted,
				   struct unspool_error *error)
{
	struct cursor parts = cursor_over(files->parts.data, files->parts.size);
	struct cursor first = elf_take_part(&parts);
	struct blob copy;

	if (!cursor_left(&first))
		return 0;
	TRY(blob_copy(&copy, first, error));
	if (object_adopt(&files->supplement, copy, files->parts_fingerprint, NULL, error) < 0)
		return error_is_fatal(error) ? error->status : 0;
	if (!is_wanted(&files->supplement, wanted))
		object_close(&files->supplement);
	return 0;
}

static int find_supplement(struct search_path *search, const struct unspool_map *map,
			   struct module_files *files, struct unspool_error *setback,
			   struct unspool_error *error)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};
	const struct object *holder = module_files_dwarf(files);
	struct supplement_link link =
		holder ? read_supplement_link(holder) : (struct supplement_link){0};
	struct wanted wanted = {.search = search, .id = link.id, .setback = setback};

	if (!holder || !wanted.id.size)
		return 0;
	TRY(take_carried_supplement(files, &wanted, error));
	if (files->supplement.fingerprint)
		return 0;
	TRY(search_path_debug_files(search, &wanted.id, &candidates, error));
	TRY(search_path_linked_files(search, link.name, map->path,
				     holder->path ?: files->local_copy, &candidates, error));
	TRY(pick(&candidates, &wanted, -1, &files->supplement, error));
	return files->supplement.fingerprint
		       ? 0
		       : fetch_if_lacking(search, &wanted, &files->supplement, error);
}

/* A copy that a recording carries has lost the files that lay beside it. */
static int find_local_copy(struct search_path *search, const struct unspool_map *map,
			   struct module_files *files, struct unspool_error *error)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};

	TRY(search_path_binaries(search, map, &candidates, error));
	vector_for_each (path, &candidates.paths)
		if (search_path_fingerprint(search, *path))
			return (files->local_copy = strdup(*path)) ? 0 : fail_memory(error);
	return 0;
}

int debug_files_find_alone(struct search_path *search, const struct unspool_map *map,
			   struct object *found, struct unspool_error *error)
{
	CLEANUP(candidates_free) struct candidates candidates = {0};
	struct unspool_error setback;
	const struct wanted wanted = {.search = search, .id = map->id, .setback = &setback};

	if (!map->id.size)
		return 0;
	TRY(search_path_debug_files(search, &map->id, &candidates, error));
	TRY(search_path_binaries(search, map, &candidates, error));
	TRY(pick(&candidates, &wanted, 0, found, error));
	if (!elf_image_is_debug_only(&found->image))
		object_close(found);
	return 0;
}

int debug_files_find(struct search_path *search, const struct unspool_map *map,
		     struct module_files *files, struct unspool_error *error)
{
	struct unspool_error setback = {0};

	if (!module_files_dwarf(files))
		TRY(find_debug_file(search, map, files, &setback, error));
	if (module_files_dwarf(files))
		setback.status = 0;
	if (module_files_dwarf(files) && !module_files_dwarf(files)->path)
		TRY(find_local_copy(search, map, files, error));
	TRY(find_supplement(search, map, files, &setback, error));
	if (!setback.status || files->supplement.fingerprint)
		return 0;
	*error = setback;
	return error->status;
}
