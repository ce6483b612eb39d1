/* Merges samples with the sideband, adds what they need from /proc and the kernel, and writes. */
#ifndef CAPTURE_SEQUENCE_SEQUENCER_H
#define CAPTURE_SEQUENCE_SEQUENCER_H

#include "capture/runtimes/jit/jit_files.h"
#include "capture/sequence/kernel_names.h"
#include "capture/sequence/literals.h"
#include "capture/sequence/map_sweeper.h"
#include "capture/sequence/map_tracker.h"
#include "capture/sources/sideband.h"
#include "capture/sources/source.h"
#include "capture/triggers/trigger.h"
#include "formats/spool/writer.h"

/* Set the first four members, and zero the rest. */
struct timeline {
	struct source *source;
	struct sideband *sideband;
	const trigger_list *triggers;
	struct spool_writer *writer;

	bool overlapping; /* a thread may have both inherited events and been given its own */
	uint64_t time_ns; /* of the latest event written */
	uint64_t samples, lost[LOSS_KIND_COUNT];
	struct jit_files jit;
	bool wants_strings;
	struct literals literals;
	struct map_tracker maps;
	struct map_sweeper sweeper;
	struct kernel_names kernel;
	struct table owners; /* thread, trigger and CPU -> the cookie whose samples count */
};

/* Writes one event, at the time of the last one if its own is earlier. */
int timeline_emit(struct timeline *timeline, struct event event, struct unspool_error *error);

/* Writes what the kernel has ready, and returns whether more is waiting already. */
int timeline_advance(struct timeline *timeline, struct unspool_error *error);

/* Writes all that is left, once the events have stopped. */
int timeline_finish(struct timeline *timeline, struct spool_file *file,
		    struct unspool_error *error);

void timeline_free(struct timeline *timeline);

#endif
