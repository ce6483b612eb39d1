/*
 * Where an input can't vouch for its names: after lost records of maps. The recorder settles that
 * itself; perf.data and older spool files don't.
 */
#ifndef UNWIND_SPACE_DOUBTS_H
#define UNWIND_SPACE_DOUBTS_H

#include "formats/in/reader.h"
#include "formats/recording/tasks.h"

/* Set the first two members, and zero the rest. */
struct doubts {
	struct reader *reader; /* gets the warnings */
	struct tasks *tasks;

	bool has_loss;
	uint64_t loss_serial; /* of the maps' pool at the last loss that was left unmarked, or 0 */
	struct table marked;  /* pid -> the serial at which its maps were last marked */
};

/* To be shown every event but samples, before the tasks are. */
void doubts_follow(struct doubts *doubts, const struct event *event);

/* Before a sample: makes unsure those older maps of its process whose place has changed hands. */
int doubts_mark(struct doubts *doubts, struct process *process, struct unspool_error *error);

void doubts_free(struct doubts *doubts);

#endif
