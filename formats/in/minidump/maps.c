/*
 * Works out where a minidump's code was. Its list of modules has build IDs; the text of
 * /proc/PID/maps, which Crashpad leaves out, has file offsets and generated code.
 */
#include "formats/recording/maps.h"
#include "formats/base/id.h"
#include "formats/in/minidump/minidump.h"

#define MODULE_SIZE 108
#define VERSION_SIZE 52
#define BUILD_ID_TAG 0x4270454c

struct modules {
	VECTOR(struct unspool_map) list; /* in address order */
};

static int list_modules(struct reader *reader, struct minidump *dump, struct modules *modules,
			struct unspool_error *error)
{
	for (struct cursor list = minidump_list(dump, STREAM_MODULES, MODULE_SIZE);
	     cursor_left(&list);) {
		struct cursor entry = cursor_split(&list, MODULE_SIZE);
		struct unspool_map map = {.start = cursor_u64(&entry),
					  .offset = MAPS_WHOLE_IMAGE,
					  .executable = true};

		map.end = map.start + cursor_u32(&entry);
		cursor_u64(&entry); /* a checksum and a date */
		map.path = minidump_text(reader, dump, cursor_u32(&entry));
		cursor_take(&entry, VERSION_SIZE);

		struct cursor identity = minidump_follow(dump, &entry);

		if (cursor_u32(&identity) == BUILD_ID_TAG)
			map.id = id_from_bytes(identity.at, cursor_left(&identity));
		if (!map.path || (map.end > map.start && !vector_push(&modules->list, map)))
			return fail_memory(error);
	}
	vector_sort(&modules->list, compare_leading_u64);
	return 0;
}

static const struct unspool_map *module_starting_in(const struct modules *modules,
						    const struct unspool_map *map)
{
	size_t before =
		count_at_most(modules->list.items, modules->list.count, sizeof(*map), map->end - 1);

	return modules->list.items && before && modules->list.items[before - 1].start >= map->start
		       ? &modules->list.items[before - 1]
		       : NULL;
}

/* lldb gives a module the size of only its first segment, so the path tells what belongs to it. */
static int add_listed(struct reader *reader, struct minidump *dump, char *text,
		      const struct modules *modules, struct unspool_error *error)
{
	struct unspool_map first = {0};
	struct maps_line line;

	for (char *next; dump->maps.count < MINIDUMP_LIST_LIMIT && (next = strsep(&text, "\n"));) {
		if (!maps_parse_line(next, &line))
			continue;

		const struct unspool_map *module = module_starting_in(modules, &line.map);

		line.map.path = strings_intern(&reader->strings, line.map.path);
		if (!line.map.path)
			return fail_memory(error);
		if (module) {
			first = line.map;
			first.id = module->id;
		}
		if (line.map.path == first.path && *first.path && line.map.offset >= first.offset)
			line.map.id = first.id;
		if (line.map.executable && !vector_push(&dump->maps, line.map))
			return fail_memory(error);
	}
	return 0;
}

int minidump_find_maps(struct reader *reader, struct minidump *dump, struct unspool_error *error)
{
	struct cursor listed = minidump_stream(dump, STREAM_LINUX_MAPS);
	CLEANUP(buffer_free) struct buffer text = {0};
	AUTO_FREE struct modules modules = {0};

	TRY(list_modules(reader, dump, &modules, error));
	buffer_add(&text, listed.at, cursor_left(&listed));
	if (!buffer_text(&text))
		return fail_memory(error);
	TRY(add_listed(reader, dump, buffer_text(&text), &modules, error));
	if (dump->maps.count)
		return 0;
	vector_for_each (module, &modules.list)
		if (!vector_push(&dump->maps, *module))
			return fail_memory(error);
	return 0;
}
