#include "unwind/space/doubts.h"

#include "formats/recording/maps.h"

struct suspects {
	uint64_t loss_serial;
	VECTOR(struct unspool_map) maps;
};

static void note_loss(struct doubts *doubts, bool marked)
{
	if (marked && !doubts->has_loss)
		reader_warn(doubts->reader,
			    "records of maps and processes were lost; a stack from that time ends "
			    "at the first frame that can't be proved, in " MAPS_UNSURE);
	if (!marked && !doubts->loss_serial)
		reader_warn(doubts->reader,
			    "records of maps and processes may have been lost, so code that was "
			    "loaded later may have the names of what it replaced; places that have "
			    "held several files are " MAPS_UNSURE);
	if (!marked)
		doubts->loss_serial = ++doubts->tasks->pool.serial;
	doubts->has_loss = true;
}

void doubts_follow(struct doubts *doubts, const struct event *event)
{
	if (event->kind == EVENT_LOSS && event->loss.kind == LOSS_RECORDS)
		note_loss(doubts, event->loss.marked);
	if (event_starts_program(event))
		table_remove(&doubts->marked, event->pid);
}

static int add_suspect(void *context, struct region *region, struct unspool_error *error)
{
	struct suspects *suspects = context;

	if (!region->contested || region->serial > suspects->loss_serial ||
	    maps_is_unsure(&region->map))
		return 0;
	return vector_push(&suspects->maps, maps_unsure(region->map.start, region->map.end))
		       ? 0
		       : fail_memory(error);
}

static int mark_suspects(struct doubts *doubts, const struct process *process, uint64_t since,
			 struct unspool_error *error)
{
	struct suspects suspects = {.loss_serial = doubts->loss_serial};
	struct event event = {.kind = EVENT_MAP, .pid = process->pid, .tid = process->pid};
	int status = map_set_visit(&process->maps, since, add_suspect, &suspects, error);

	for (size_t i = 0; i < suspects.maps.count && !status; i++) {
		event.map = suspects.maps.items[i];
		status = tasks_apply(doubts->tasks, &event, error);
	}
	free(suspects.maps.items);
	return status;
}

int doubts_mark(struct doubts *doubts, struct process *process, struct unspool_error *error)
{
	if (!doubts->loss_serial)
		return 0;

	uint64_t since = table_get_number(&doubts->marked, process->pid);

	if (since == doubts->loss_serial)
		return 0;
	TRY(mark_suspects(doubts, process, since, error));
	return table_put_number(&doubts->marked, process->pid, doubts->loss_serial)
		       ? 0
		       : fail_memory(error);
}

void doubts_free(struct doubts *doubts)
{
	table_free(&doubts->marked);
}
