#include "capture/embed/modules.h"

#include "capture/system/file_view.h"
#include "formats/base/id.h"
#include "formats/base/text.h"

#include <inttypes.h>

/* Where programs are built and run all day, files never stop coming. */
#define IDENTITY_LIMIT 16384
#define NOTICE_LIMIT 20

int modules_name_foreign(struct modules *modules, uint32_t tid, const char *path,
			 struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer name = {0};
	uint64_t key = path ? hash_text(0, path) : tid;

	if (table_get_number(&modules->foreign, key) || modules->foreign.count == NOTICE_LIMIT)
		return 0;
	TRY(proc_read(&name, error, "/proc/%u/comm", tid));
	text_print_line(stderr,
			"unspool-record: %.*s (%u) runs code of an ABI that can't be unwound%s%s; "
			"samples in it get only their innermost frame",
			(int)strcspn((char *)name.data, "\n"), (char *)name.data, tid,
			path ? ", in " : "", path ?: "");
	return table_put_number(&modules->foreign, key, 1) ? 0 : fail_memory(error);
}

/*
 * On overlayfs and btrfs, stat and the maps give one file different numbers. The recorder's own
 * map of the file is numbered as the target's is.
 */
static int is_mapped_file(int fd, const struct stat *status, const struct maps_line *line,
			  struct unspool_error *error)
{
	CLEANUP(blob_free) struct blob start = {0};
	struct maps_line own;

	if (status->st_dev == line->device && status->st_ino == line->inode)
		return true;
	TRY(blob_map(&start, fd, line->map.path, 1, error));
	TRY(proc_map_at((uint32_t)getpid(), (uintptr_t)start.data, &own, error));
	return own.device == line->device && own.inode == line->inode;
}

/* Samples pile up while a large file is hashed, so that is done once for all its maps. */
static const struct module_identity *find_same(const struct modules *modules,
					       const struct module_identity *identity)
{
	vector_for_each (known, &modules->identities)
		if (known->id.is_hash && known->fingerprint == identity->fingerprint &&
		    known->elf_offset == identity->elf_offset)
			return known;
	return NULL;
}

static int read_identity(const struct modules *modules, int fd, const struct stat *status,
			 const struct unspool_map *map, struct module_identity *identity,
			 struct unspool_error *error)
{
	CLEANUP(file_view_close) struct file_view view = {0};
	CLEANUP(elf_image_close) struct elf_image image = {0};

	TRY(file_view_open(&view, fd, map->path, (uint64_t)status->st_size, error));
	if (view.content.size >= SELFMAG && memcmp(view.content.data, ELFMAG, SELFMAG) != 0)
		identity->id = MAPS_NOT_ELF; /* unless one lies inside it */
	TRY(elf_image_open_mapped(&image, &view.content, map, error));
	if (view.cut)
		return fail(error, "%s was cut short", map->path);
	*identity =
		(struct module_identity){.id = image.build_id,
					 .elf_offset = (uint64_t)(image.data - view.content.data),
					 .fingerprint = file_fingerprint(status),
					 .is_foreign = !image.machine};
	/* Before the file is hashed, which takes as long as a short program lives. */
	if (modules->watcher.inspect)
		TRY(identity->number =
			    modules->watcher.inspect(modules->watcher.context, &image, map, error));
	if (identity->id.size)
		return 0;

	const struct module_identity *same = find_same(modules, identity);

	if (!same)
		return id_of_file(fd, map->path, identity->elf_offset, image.size, &identity->id,
				  error);
	identity->id = same->id;
	return 0;
}

static uint64_t part_key(const struct unspool_map *map)
{
	return hash_mix(id_hash(&map->id), map->offset);
}

static int identify_file(struct modules *modules, int fd, const struct stat *status,
			 struct unspool_map *map, struct unspool_error *error)
{
	uint64_t key = hash_mix(file_fingerprint(status), map->offset);
	uint64_t number = table_get_number(&modules->known, key);

	if (!number) {
		struct module_identity identity = {0};

		TRY(only_fatal(read_identity(modules, fd, status, map, &identity, error), error));
		if (modules->identities.count == IDENTITY_LIMIT) {
			table_free(&modules->known);
			table_free(&modules->inspected);
			modules->identities.count = 0;
		}
		number = modules->identities.count + 1;
		TRY_ALLOC(vector_push(&modules->identities, identity), error);
		TRY_ALLOC(table_put_number(&modules->known, key, number), error);
	}

	const struct module_identity *known = &modules->identities.items[number - 1];
	const uint64_t inspected = MAX(known->number, 0) + UINT64_C(1);

	map->id = known->id;
	map->elf_offset = known->elf_offset;
	if (known->is_foreign)
		TRY(modules_name_foreign(modules, modules->asking_tid, map->path, error));
	TRY_ALLOC(table_put_number(&modules->inspected, part_key(map), inspected), error);
	return 0;
}

/* Returns whether the path leads to the mapped file. */
static int identify_at(struct modules *modules, const char *path, struct maps_line *line,
		       struct unspool_error *error)
{
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(path, &status, error);
	struct unspool_map map = line->map;
	/* A map that comes with an ID has no inode, so the ID is what tells. */
	int same = fd < 0 ? fd : map.id.size ? true : is_mapped_file(fd, &status, line, error);

	if (same <= 0)
		return only_fatal(same, error);
	TRY(identify_file(modules, fd, &status, &map, error));
	if (line->map.id.size && !id_equal(&map.id, &line->map.id))
		return false;
	line->map = map;

	struct module_file file = {.fd = fd,
				   .path = (char *)map.path,
				   .id = map.id,
				   .elf_offset = map.elf_offset,
				   .size = (uint64_t)status.st_size,
				   .fingerprint = file_fingerprint(&status)};

	TRY(embedder_offer(modules->embedder, &file, error));
	return true;
}

/* For a process that has gone: what it executed, our own root, and those of others like it. */
static int find_leftover(struct modules *modules, int executed, struct maps_line *line,
			 struct unspool_error *error)
{
	const struct roots *roots = &modules->roots;
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", executed);

	int found = executed < 0 ? 0 : identify_at(modules, path, line, error);

	if (!found)
		found = identify_at(modules, line->map.path, line, error);
	for (size_t i = 0; i < roots->count && !found; i++) {
		snprintf(path, sizeof(path), "%s%s", roots->items[i].path, line->map.path);
		found = identify_at(modules, path, line, error);
	}
	return found;
}

/* `executed` is a descriptor that is probably of the file, or -1. */
static int find_file(struct modules *modules, uint32_t tid, int executed, struct maps_line *line,
		     struct unspool_error *error)
{
	struct unspool_map *map = &line->map;
	char path[PATH_MAX + 32];

	modules->asking_tid = tid;
	/* This reaches even a deleted file. */
	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, map->start,
		 map->end);

	int found = identify_at(modules, path, line, error);

	snprintf(path, sizeof(path), "/proc/%u/root%s", tid, map->path);
	if (!found)
		found = identify_at(modules, path, line, error);
	if (!found)
		found = find_leftover(modules, executed, line, error);
	return MIN(found, 0);
}

int modules_seek(void *context, uint32_t tid, const struct unspool_map *map,
		 struct unspool_error *error)
{
	struct modules *modules = context;

	if (*map->path != '/' || !embedder_lacks(modules->embedder, &map->id))
		return 0;
	return find_file(modules, tid, -1, &(struct maps_line){.map = *map}, error);
}

static int tell_watcher(struct modules *modules, uint32_t tid, const struct unspool_map *map,
			struct unspool_error *error)
{
	int number =
		map->id.size ? (int)table_get_number(&modules->inspected, part_key(map)) - 1 : 0;

	return number > 0
		       ? modules->watcher.mapped(modules->watcher.context, number, tid, map, error)
		       : 0;
}

int modules_identify(struct modules *modules, uint32_t tid, struct maps_line *line,
		     struct unspool_error *error)
{
	struct unspool_map *map = &line->map;
	char root[PATH_MAX];

	if (!strcmp(map->path, "[vdso]"))
		TRY(vdsos_identify(&modules->vdsos, map, error));
	if (map->id.size ? *map->path != '/' : !line->inode || maps_is_anonymous(map->path))
		return 0;
	/* Even for a file that is known, as the next one may be wanted after the process's end. */
	TRY(roots_note_thread(&modules->roots, tid, error));
	exec_files_follow(&modules->execs, tid, true);

	AUTO_CLOSE int executed = exec_files_take(&modules->execs, tid, map->path, root);

	if (*root)
		TRY(roots_note_path(&modules->roots, root, error));
	if (!map->id.size || embedder_lacks(modules->embedder, &map->id) ||
	    (modules->watcher.inspect && !table_get_number(&modules->inspected, part_key(map))))
		TRY(find_file(modules, tid, executed, line, error));

	return tell_watcher(modules, tid, map, error);
}

void modules_close(struct modules *modules)
{
	table_free(&modules->known);
	table_free(&modules->inspected);
	free(modules->identities.items);
	table_free(&modules->foreign);
	vdsos_close(&modules->vdsos);
	exec_files_close(&modules->execs);
	roots_free(&modules->roots);
}

#define COMPARED_SIZE 256
#define GAP_LIMIT (4 * MIB) /* between the parts of a file, which may be aligned to huge pages */

/* Sets *moved to the part of `line` that a segment would fill, if the same bytes are there. */
static bool holds_segment(uint32_t tid, const struct elf_image *image, const GElf_Phdr *segment,
			  uint64_t bias, const struct unspool_map *line, struct unspool_map *moved)
{
	const uint64_t start = MAX(line->start, bias + segment->p_vaddr);
	const uint64_t end = MIN(line->end, bias + segment->p_vaddr + segment->p_filesz);
	const uint64_t middle = start + (end - start) / 2,
		       size = MIN(end - middle, (uint64_t)COMPARED_SIZE);
	struct cursor bytes = elf_image_at(image, middle - bias);
	uint8_t present[COMPARED_SIZE];

	if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end ||
	    cursor_left(&bytes) < size || proc_read_memory(tid, middle, size, present) != size ||
	    memcmp(present, bytes.at, size) != 0)
		return false;
	moved->start = start;
	moved->end = end;
	moved->offset = segment->p_offset + (start - bias - segment->p_vaddr);
	return true;
}

/* Several segments can start in one page of the file, so each that `part` may show is tried. */
static bool find_moved(uint32_t tid, const struct elf_image *image, const struct unspool_map *part,
		       const struct unspool_map *line, struct unspool_map *moved)
{
	vector_for_each (shown, &image->segments) {
		if (shown->p_type != PT_LOAD || part->offset >= shown->p_offset + shown->p_filesz ||
		    shown->p_offset >= part->offset + (part->end - part->start))
			continue;
		vector_for_each (segment, &image->segments)
			if (holds_segment(tid, image, segment,
					  part->start - part->offset -
						  (shown->p_vaddr - shown->p_offset),
					  line, moved))
				return true;
	}
	return false;
}

static int compare_with_file(uint32_t tid, const struct unspool_map *part,
			     const struct unspool_map *line, struct unspool_map *moved,
			     struct unspool_error *error)
{
	CLEANUP(file_view_close) struct file_view view = {0};
	CLEANUP(elf_image_close) struct elf_image image = {0};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, part->start,
		 part->end);
	TRY(file_view_open_path(&view, path, error));
	TRY(elf_image_open(&image, view.content.data, view.content.size, error));
	return find_moved(tid, &image, part, line, moved);
}

/* Returns whether the line was of the neighbour's file. */
static int restore_from(struct modules *modules, uint32_t tid, struct maps_line neighbour,
			struct maps_line *line, struct unspool_error *error)
{
	struct unspool_map moved = {.path = neighbour.map.path, .executable = true};

	if (!neighbour.inode || maps_is_generated(&neighbour.map) ||
	    neighbour.map.end + GAP_LIMIT < line->map.start ||
	    line->map.end + GAP_LIMIT < neighbour.map.start)
		return false;

	int found = compare_with_file(tid, &neighbour.map, &line->map, &moved, error);

	if (found <= 0)
		return only_fatal(found, error);
	/* The neighbour's range leads to the file even if that has been deleted. */
	neighbour.map.offset = moved.offset;
	TRY(find_file(modules, tid, -1, &neighbour, error));
	moved.id = neighbour.map.id;
	TRY(tell_watcher(modules, tid, &moved, error));
	line->map = moved;
	return true;
}

int moved_code_restore(struct modules *modules, uint32_t tid, struct maps_line *lines, size_t count,
		       struct buffer *text, struct unspool_error *error)
{
	AUTO_FREE line_list all = {0};
	size_t at = 0;

	for (struct maps_line *line = lines; line < lines + count; line++) {
		if (line->map.id.size || !maps_may_hold_jit_code(&line->map))
			continue;
		if (!text->size)
			TRY(proc_maps(tid, text, &all, error));
		while (at < all.count && all.items[at].map.end <= line->map.start)
			at++;

		int found = at ? restore_from(modules, tid, all.items[at - 1], line, error) : 0;

		TRY(found);
		if (!found && at + 1 < all.count)
			TRY(restore_from(modules, tid, all.items[at + 1], line, error));
	}
	return 0;
}
