/*
 * Keeps the maps that have been written true to the time of the samples. The kernel's records do
 * that until some are lost; then /proc does, for as much as it can prove of an earlier moment.
 */
#ifndef CAPTURE_SEQUENCE_MAP_TRACKER_H
#define CAPTURE_SEQUENCE_MAP_TRACKER_H

#include "capture/sequence/emitter.h"
#include "capture/sequence/pinned.h"
#include "formats/recording/event.h"

/* Set the first two members, and zero the rest. */
struct map_tracker {
	struct emitter *out;
	struct sideband *sideband;

	struct table states; /* by pid; none for a process whose maps must be read before use */
	struct pinned_cache pinned;
	bool records_lost;
	struct buffer moved_text; /* holds the path of the last map that was followed */
};

/* Writes a process's maps and thread names, from /proc. */
int map_tracker_snapshot(struct map_tracker *tracker, uint32_t pid, struct unspool_error *error);

/* The same, unless the maps that have been written can still be trusted. */
int map_tracker_settle(struct map_tracker *tracker, uint32_t pid, struct unspool_error *error);

/* To be shown each event of the sideband before it is written. It may make a map unsure. */
int map_tracker_follow(struct map_tracker *tracker, struct event *event,
		       struct unspool_error *error);

/* Has a process's files looked at, so that its first sample finds its interpreter known. */
int map_tracker_preview(struct map_tracker *tracker, uint32_t pid, struct unspool_error *error);

void map_tracker_free(struct map_tracker *tracker);

#endif
