/*
 * Where an input can't vouch for its names: after lost records of maps. The recorder settles that
 * itself; perf.data and older spool files don't.
 */
#ifndef UNWIND_SPACE_LOST_MAPS_H
#define UNWIND_SPACE_LOST_MAPS_H

#include "formats/in/reader.h"
#include "formats/recording/tasks.h"

/* Set the first two members, and zero the rest. */
struct lost_maps {
	struct reader *reader; /* gets the warnings */
	struct tasks *tasks;

	bool has_loss;
	uint64_t loss_serial; /* of the maps' pool at the last loss that was left unmarked, or 0 */
	struct table marked;  /* pid -> the serial at which its maps were last marked */
};

/* To be shown every event but samples, before the tasks are. */
void lost_maps_follow(struct lost_maps *lost_maps, const struct event *event);

/* Before a sample: makes unsure those older maps of its process whose place has changed hands. */
int lost_maps_mark(struct lost_maps *lost_maps, struct process *process,
		   struct unspool_error *error);

void lost_maps_free(struct lost_maps *lost_maps);

#endif
