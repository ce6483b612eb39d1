#include "unwind/api/caller_data.h"

int caller_check_sample(const struct unspool_sample *sample, struct unspool_error *error)
{
	const struct unspool_registers *registers = &sample->registers;
	uint64_t floor = 0;

	if (registers->layout > UNSPOOL_REGISTERS_NAMED ||
	    (registers->layout == UNSPOOL_REGISTERS_NAMED && !registers->names))
		return fail_usage(error,
				  "the sample's registers have no known layout, or no names");
	for (size_t i = 0; i < sample->span_count; i++) {
		const struct unspool_span *span = &sample->spans[i];

		if (span->address < floor || !range_fits(span->address, span->size, UINT64_MAX))
			return fail_usage(error,
					  "span %zu of the sample overlaps or precedes the one "
					  "before it; sort them by address",
					  i);
		floor = span->address + span->size;
	}
	return 0;
}

int caller_map_event(uint32_t pid, const struct unspool_map *map, struct event *event,
		     struct unspool_error *error)
{
	*event = (struct event){.kind = EVENT_MAP, .pid = pid, .tid = pid, .map = *map};
	event->map.path = map->path ?: "";
	if (map->end <= map->start || map->id.size > sizeof(map->id.bytes))
		return fail_usage(error,
				  "the map of \"%s\" ends before it starts, or its ID is too long",
				  event->map.path);
	return 0;
}
