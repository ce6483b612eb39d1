#include "unwind/runtimes/interpreted/sources.h"

#include "unwind/unspool.h"

#define FRAMES_REMEMBERED (1 << 18)

static const struct unspool_map *find_map(struct sources *sources, const char *path)
{
	const struct unspool_map *map = table_get(&sources->maps, (uintptr_t)path);
	const struct unspool_map fresh = {.end = UINT64_MAX, .path = path, .executable = true};

	if (map)
		return map;
	map = arena_copy(&sources->strings.arena, &fresh, sizeof(fresh));
	return map && table_put(&sources->maps, (uintptr_t)path, map) ? map : NULL;
}

static const char *intern(struct sources *sources, struct buffer *text)
{
	return buffer_text(text) ? strings_intern(&sources->strings, buffer_text(text)) : NULL;
}

/* Makes a frame of sources->place, and empties that. */
static bool take_place(struct sources *sources, const char *runtime, struct unspool_frame *frame)
{
	struct interpreted_place *place = &sources->place;
	const char *function = intern(sources, &place->function),
		   *file = intern(sources, &place->file);
	bool has_lines = place->file.size && !(sources->flags & UNSPOOL_NO_LINES);

	if (!place->file.size)
		buffer_printf(&place->file, "[%s]", runtime);

	const char *path = intern(sources, &place->file);

	*frame = (struct unspool_frame){.map = file && path ? find_map(sources, path) : NULL,
					.function = place->function.size ? function : NULL,
					.file = has_lines ? file : NULL,
					.runtime = runtime,
					.line = has_lines ? place->line : 0,
					.method = UNSPOOL_METHOD_RUNTIME};
	frame->key = hash_text(hash_text(hash_text(0, runtime), function), file);
	if (!(sources->flags & UNSPOOL_KEY_BY_NAME))
		frame->key = hash_mix(frame->key, frame->line);
	place->function.size = place->file.size = place->line = 0;
	return function && frame->map;
}

bool sources_decode(struct sources *sources, const struct interpreter *interpreter,
		    uint64_t version, const struct chain_frame *from, struct unspool_frame *frame)
{
	uint64_t key =
		hash_mix(hash_mix(hash_mix((uintptr_t)interpreter, version), from->object.hash),
			 from->position);
	const struct unspool_frame *known = table_get(&sources->frames, key);

	if (known) {
		*frame = *known;
		return true;
	}
	if (sources->frames.count == FRAMES_REMEMBERED) {
		table_free(&sources->frames);
		arena_free(&sources->frame_arena);
	}
	interpreter->decode(version, cursor_over(from->object.data, from->object.size),
			    from->position, &sources->place);
	return take_place(sources, interpreter->name, frame) &&
	       (known = arena_copy(&sources->frame_arena, frame, sizeof(*frame))) &&
	       table_put(&sources->frames, key, known);
}

bool sources_mark(struct sources *sources, const struct interpreter *interpreter,
		  const char *reason, struct unspool_frame *frame)
{
	buffer_printf(&sources->place.function, "[%s: %s]", interpreter->name, reason);
	return take_place(sources, interpreter->name, frame);
}

void sources_free(struct sources *sources)
{
	table_free(&sources->frames);
	arena_free(&sources->frame_arena);
	table_free(&sources->maps);
	strings_free(&sources->strings);
	buffer_free(&sources->place.function);
	buffer_free(&sources->place.file);
}
