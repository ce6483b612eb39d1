#include "unwind/space/lost_maps.h"

#include "formats/recording/maps.h"

struct suspects {
	uint64_t loss_serial;
	VECTOR(struct unspool_map) maps;
};

static void note_loss(struct lost_maps *lost_maps, bool marked)
{
	if (marked && !lost_maps->has_loss)
		reader_warn(lost_maps->reader,
			    "records of maps and processes were lost; a stack from that time ends "
			    "at the first frame that can't be proved, in " MAPS_UNSURE);
	if (!marked && !lost_maps->loss_serial)
		reader_warn(lost_maps->reader,
			    "records of maps and processes may have been lost, so code that was "
			    "loaded later may have the names of what it replaced; places that have "
			    "held several files are " MAPS_UNSURE);
	if (!marked)
		lost_maps->loss_serial = ++lost_maps->tasks->pool.serial;
	lost_maps->has_loss = true;
}

void lost_maps_follow(struct lost_maps *lost_maps, const struct event *event)
{
	if (event->kind == EVENT_LOSS && event->loss.kind == LOSS_RECORDS)
		note_loss(lost_maps, event->loss.marked);
	if (event_starts_program(event))
		table_remove(&lost_maps->marked, event->pid);
}

static int add_suspect(void *context, struct region *region, struct unspool_error *error)
{
	struct suspects *suspects = context;

	if (!region->contested || region->serial > suspects->loss_serial ||
	    maps_is_unsure(&region->map))
		return 0;
	TRY_ALLOC(vector_push(&suspects->maps, maps_unsure(region->map.start, region->map.end)),
		  error);
	return 0;
}

static int mark_suspects(struct lost_maps *lost_maps, const struct process *process, uint64_t since,
			 struct unspool_error *error)
{
	struct suspects suspects = {.loss_serial = lost_maps->loss_serial};
	struct event event = {.kind = EVENT_MAP, .pid = process->pid, .tid = process->pid};
	int status = map_set_visit(&process->maps, since, add_suspect, &suspects, error);

	for (size_t i = 0; i < suspects.maps.count && !status; i++) {
		event.map = suspects.maps.items[i];
		status = tasks_apply(lost_maps->tasks, &event, error);
	}
	free(suspects.maps.items);
	return status;
}

int lost_maps_mark(struct lost_maps *lost_maps, struct process *process,
		   struct unspool_error *error)
{
	if (!lost_maps->loss_serial)
		return 0;

	uint64_t since = table_get_number(&lost_maps->marked, process->pid);

	if (since == lost_maps->loss_serial)
		return 0;
	TRY(mark_suspects(lost_maps, process, since, error));
	TRY_ALLOC(table_put_number(&lost_maps->marked, process->pid, lost_maps->loss_serial),
		  error);
	return 0;
}

void lost_maps_free(struct lost_maps *lost_maps)
{
	table_free(&lost_maps->marked);
}
