#include "capture/sequence/linked_files.h"

#include "capture/system/file_view.h"
#include "formats/elf/image.h"

#include <stdio.h>

#define CACHE_LIMIT 4096

/* What a file's dynamic section says, as hashes of names. */
struct links {
	uint64_t soname;
	VECTOR(uint64_t) needed;
};

static uint64_t hash_name(const struct elf_image *image, uint64_t offset)
{
	struct cursor strings = elf_image_dynamic_target(image, DT_STRTAB);

	cursor_take(&strings, offset);
	return hash_text(0, cursor_string(&strings));
}

/* False if memory ran out. */
static bool take_links(const struct elf_image *image, struct links *links)
{
	struct cursor entries = elf_image_dynamic(image);
	uint64_t offset;

	if (elf_image_next_dynamic(image, &entries, DT_SONAME, &offset))
		links->soname = hash_name(image, offset);
	entries = elf_image_dynamic(image);
	while (elf_image_next_dynamic(image, &entries, DT_NEEDED, &offset))
		if (!vector_push(&links->needed, hash_name(image, offset)))
			return false;
	return true;
}

static int read_links(uint32_t tid, const struct unspool_map *map, struct links *links,
		      struct unspool_error *error)
{
	CLEANUP(file_view_close) struct file_view view = {0};
	CLEANUP(elf_image_close) struct elf_image image = {0};
	char path[PATH_MAX + 32];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%u/root%s", tid, map->path);

	AUTO_CLOSE int fd = file_open_regular(path, &status, error);

	TRY(fd);
	TRY(file_view_open(&view, fd, path, (uint64_t)status.st_size, error));
	TRY(elf_image_open_mapped(&image, &view.content, map, error));
	return take_links(&image, links) ? 0 : fail_memory(error);
}

/* A file that can't be read needs nothing. NULL if memory ran out. */
static const struct links *find_links(struct linked_files *cache, uint32_t tid,
				      const struct maps_line *line)
{
	uint64_t key = hash_text(hash_mix(hash_mix(0, line->device), line->inode), line->map.path);
	struct links *links = table_get(&cache->links, key);
	struct unspool_error error;

	if (links)
		return links;
	links = calloc(1, sizeof(*links));
	if (!links || !table_put(&cache->links, key, links)) {
		free(links);
		return NULL;
	}
	return read_links(tid, &line->map, links, &error) < 0 && error_is_fatal(&error) ? NULL
											: links;
}

/* Returns whether the map is of one, given the names known to be needed, and then adds to those. */
static int follow_links(struct linked_files *cache, uint32_t tid, const struct maps_line *line,
			const char *program, struct table *needed, struct unspool_error *error)
{
	const char *path = line->map.path;

	if (*path != '/' || maps_is_anonymous(path))
		return !strcmp(path, "[vdso]");

	const struct links *links = find_links(cache, tid, line);

	if (!links)
		return fail_memory(error);
	if (strcmp(path, program) != 0 && !table_get_number(needed, links->soname) &&
	    !table_get_number(needed, hash_text(0, path_base(path))))
		return false;
	vector_for_each (name, &links->needed)
		if (!table_put_number(needed, *name, 1))
			return fail_memory(error);
	return true;
}

int linked_files_select(struct linked_files *cache, uint32_t tid, line_list *lines,
			struct unspool_error *error)
{
	CLEANUP(table_free) struct table needed = {0};
	char program[PATH_MAX];
	size_t count = 0, before;

	if (cache->links.count > CACHE_LIMIT)
		linked_files_free(cache);
	proc_link(program, "/proc/%u/exe", tid);
	maps_strip_deleted(program);
	do {
		before = count;
		for (size_t i = count; i < lines->count; i++) {
			struct maps_line line = lines->items[i];
			int is_linked = follow_links(cache, tid, &line, program, &needed, error);

			TRY(is_linked);
			if (is_linked) {
				lines->items[i] = lines->items[count];
				lines->items[count++] = line;
			}
		}
	} while (count > before);
	lines->count = count;
	return 0;
}

void linked_files_free(struct linked_files *cache)
{
	table_for_each (slot, &cache->links) {
		free(((struct links *)slot->pointer)->needed.items);
		free(slot->pointer);
	}
	table_free(&cache->links);
}
