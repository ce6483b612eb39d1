#include "unwind/profile/profile.h"

#include "formats/base/id.h"
#include "formats/recording/maps.h"
#include "formats/recording/names.h"
#include "formats/recording/sample.h"

/* The *_number functions return an item's index plus one, adding it if new, or 0 without memory. */

/* Files the item that was just pushed under its key. */
static uint32_t remember(struct table *index, uint64_t key, size_t count)
{
	return count <= INT32_MAX && table_put_number(index, key, count) ? (uint32_t)count : 0;
}

static uint32_t module_number(struct profile *profile, const struct unspool_map *map)
{
	struct profile_module module = {
		.path = strings_intern(&profile->strings, map ? map->path : "")};

	if (map)
		module.id = map->id;

	uint64_t key = hash_mix(id_hash(&module.id), (uintptr_t)module.path);
	uint32_t number = (uint32_t)table_get_number(&profile->module_index, key);

	if (number || !module.path || !vector_push(&profile->modules, module))
		return number;
	return remember(&profile->module_index, key, profile->modules.count);
}

static const char *intern_label(struct profile *profile, const struct unspool_frame *frame)
{
	CLEANUP(buffer_free) struct buffer label = {0};

	if (frame->function)
		return strings_intern(&profile->strings, frame->function);
	frame_add_label(&label, frame);
	return buffer_text(&label) ? strings_intern(&profile->strings, buffer_text(&label)) : NULL;
}

/* Widens the module to hold the frame, and returns the frame's offset in it. */
static uint64_t place_in_module(struct profile_module *module, const struct unspool_frame *frame)
{
	const struct unspool_map *map = frame->map;

	if (!map || maps_is_anonymous(map->path)) {
		module->end_offset = UINT64_MAX;
		return frame->pc;
	}
	if (!module->end_offset) {
		module->base = map->start - map->offset;
		module->first_offset = map->offset;
	}
	module->first_offset = MIN(module->first_offset, map->offset);
	module->end_offset = MAX(module->end_offset, map->offset + (map->end - map->start));
	return frame->pc - map->start + map->offset;
}

static uint32_t add_location(struct profile *profile, const struct unspool_frame *frame)
{
	uint32_t module = module_number(profile, frame->map);
	struct profile_location location = {
		.label = intern_label(profile, frame),
		.file = frame->file ? strings_intern(&profile->strings, frame->file) : NULL,
		.line = frame->line,
		.start_line = frame->start_line,
		.module = module - 1,
		.address = frame->has_address ? frame->address : frame->pc,
		.named = frame->function != NULL,
		.inlined = frame->inlined,
		.kernel = frame->method == UNSPOOL_METHOD_KERNEL,
		.jit = frame->jit,
		.interpreted = frame->runtime,
	};

	if (!module || !location.label || (frame->file && !location.file))
		return 0;
	location.offset = place_in_module(&profile->modules.items[module - 1], frame);
	if (!vector_push(&profile->locations, location))
		return 0;
	return remember(&profile->location_index, frame->key, profile->locations.count);
}

int profile_locate(struct profile *profile, const struct unspool_frame *frame,
		   struct unspool_error *error)
{
	const uint32_t number = (uint32_t)table_get_number(&profile->location_index, frame->key)
					?: add_location(profile, frame);

	return number ? (int)number - 1 : fail_memory(error);
}

int profile_find_node(struct profile *profile, const struct unspool_frame *frames, size_t count,
		      struct unspool_error *error)
{
	int node = call_tree_start(&profile->tree) ? CALL_TREE_ROOT : fail_memory(error);

	while (node >= 0 && count--) {
		const int location = profile_locate(profile, &frames[count], error);

		TRY(location);
		node = call_tree_child(&profile->tree, (uint32_t)node, (uint32_t)location, error);
	}
	return node;
}

static uint32_t thread_number(struct profile *profile, const struct unspool_stack *stack)
{
	struct profile_thread thread = {.comm = stack->comm ?: ""};

	if (profile->by_thread) {
		thread.pid = stack->sample->pid;
		thread.tid = stack->sample->tid;
	}

	uint64_t key = hash_text((uint64_t)thread.pid << 32 | thread.tid, thread.comm);
	uint32_t number = (uint32_t)table_get_number(&profile->thread_index, key);

	if (number)
		return number;
	thread.comm = strings_intern(&profile->strings, thread.comm);
	return thread.comm && vector_push(&profile->threads, thread)
		       ? remember(&profile->thread_index, key, profile->threads.count)
		       : 0;
}

static uint32_t event_number(struct profile *profile, const struct unspool_sample *sample)
{
	struct profile_event event = {
		.name = sample->event ?: "", .kind = sample->kind, .unit = sample->unit};
	uint64_t key = hash_text(event.unit, event.name);
	uint32_t number = (uint32_t)table_get_number(&profile->event_index, key);

	if (number)
		return number;
	event.name = strings_intern(&profile->strings, event.name);
	return event.name && vector_push(&profile->events, event)
		       ? remember(&profile->event_index, key, profile->events.count)
		       : 0;
}

/* Most nodes have one entry, so their mark leads to the first, and entry_index to any others. */
static uint32_t entry_number(struct profile *profile, uint32_t node,
			     const struct unspool_stack *stack)
{
	const uint32_t thread = thread_number(profile, stack);
	const uint32_t event = event_number(profile, stack->sample);
	const struct profile_entry entry = {node, thread - 1, event - 1, stack->stop, 0, 0};
	uint32_t *mark = &profile->tree.nodes.items[node].mark;

	if (!thread || !event || profile->entries.count == INT32_MAX)
		return 0;
	if (!*mark)
		return *mark = vector_push(&profile->entries, entry)
				       ? (uint32_t)profile->entries.count
				       : 0;

	const struct profile_entry *first = &profile->entries.items[*mark - 1];

	if (first->thread == entry.thread && first->event == entry.event &&
	    first->stop == entry.stop)
		return *mark;

	const uint64_t key = hash_mix(hash_mix(0, (uint64_t)node << 32 | thread),
				      (uint64_t)event << 32 | entry.stop);
	const uint32_t number = (uint32_t)table_get_number(&profile->entry_index, key);

	if (number || !vector_push(&profile->entries, entry))
		return number;
	return remember(&profile->entry_index, key, profile->entries.count);
}

static int add_to_event(struct profile_event *event, uint64_t samples, profile_weight weight,
			struct unspool_error *error)
{
	bool too_many = samples > UINT64_MAX - event->samples;
	profile_weight per_value = unit_weight_per_value(event->unit);

	if (too_many || (per_value && event->weight + weight >= per_value << 64))
		return fail(error,
			    "the %s add up to more than 2^64 - 1, which cannot be held; add up "
			    "fewer at once",
			    too_many ? "samples"
			    : event->unit == UNSPOOL_UNIT_BLOCKED_NS
				    ? "microseconds blocked"
				    : unit_value_name(event->unit));
	event->samples += samples;
	event->weight += weight;
	return 0;
}

int profile_add(struct profile *profile, uint32_t node, const struct unspool_stack *stack,
		uint64_t samples, profile_weight weight, struct unspool_error *error)
{
	uint32_t number = entry_number(profile, node, stack);

	if (!number)
		return fail_memory(error);

	struct profile_entry *entry = &profile->entries.items[number - 1];
	uint64_t time_ns = stack->sample->time_ns;

	TRY(add_to_event(&profile->events.items[entry->event], samples, weight, error));
	entry->samples += samples;
	entry->weight += weight;
	if (time_ns) {
		profile->first_time_ns =
			MIN(profile->first_time_ns ?: time_ns, sample_start_ns(stack->sample));
		profile->last_time_ns = MAX(profile->last_time_ns, time_ns);
	}
	if (stack->sample->wall_time_ns) {
		profile->first_date_ns = MIN(profile->first_date_ns ?: UINT64_MAX,
					     sample_start_date_ns(stack->sample));
		profile->last_date_ns = MAX(profile->last_date_ns, stack->sample->wall_time_ns);
	}
	return (int)number - 1;
}

uint64_t profile_value(const struct profile *profile, const struct profile_entry *entry)
{
	uint64_t per_value = unit_weight_per_value(profile->events.items[entry->event].unit);

	return per_value ? (uint64_t)(entry->weight / per_value) : entry->samples;
}

const char *profile_module_name(const struct profile *profile,
				const struct profile_location *location)
{
	const char *path = profile->modules.items[location->module].path;

	if (location->jit)
		return "[generated]";
	if (*path == '[' || !maps_is_anonymous(path))
		return path;
	return location->kernel ? "[kernel]" : "[unknown]";
}

void profile_free(struct profile *profile)
{
	free(profile->sources.items);
	free(profile->notes.items);
	free(profile->modules.items);
	free(profile->locations.items);
	call_tree_free(&profile->tree);
	free(profile->threads.items);
	free(profile->events.items);
	free(profile->entries.items);
	strings_free(&profile->strings);
	table_free(&profile->module_index);
	table_free(&profile->location_index);
	table_free(&profile->thread_index);
	table_free(&profile->event_index);
	table_free(&profile->entry_index);
}
