/* Puts the perf events on the threads to be recorded. Those born later inherit them. */
#ifndef CAPTURE_TARGETS_TARGETS_H
#define CAPTURE_TARGETS_TARGETS_H

#include "capture/sequence/sequencer.h"
#include "capture/targets/cgroup.h"

/* For a process that is about to exec: recording starts when it does. */
int targets_attach_command(struct sequencer *sequencer, uint32_t pid, struct unspool_error *error);

/* For running processes, with all their threads and descendants: recording starts at once. */
int targets_attach_running(struct sequencer *sequencer, const uint32_t *pids, size_t count,
			   struct unspool_error *error);

/* For all that runs in a cgroup, or anywhere if that is NULL: recording starts at once. */
int targets_attach_wide(struct sequencer *sequencer, struct cgroup *cgroup,
			struct unspool_error *error);

/* Probes the processes that have come into the cgroup, and reads their maps. To be called often. */
int targets_admit(struct sequencer *sequencer, struct cgroup *cgroup, struct unspool_error *error);

/* Sets an empty list to some processes and all their descendants. */
int targets_list_family(const uint32_t *pids, size_t count, id_list *family,
			struct unspool_error *error);

#endif
