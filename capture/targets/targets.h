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

/*
 * The kernel takes all perf events from a process that executes a set-user-ID program, or any other
 * that changes its privileges. Only the record of an exit tells, or for a command nothing at all.
 * This starts as all zeroes.
 */
struct privileged_execs {
	size_t followed, missed;
	struct unspool_error why_missed; /* of the last that was */
};

/* Puts events on such processes again, where it can. To be called often. */
int targets_follow_privileged(struct privileged_execs *privileged, struct sequencer *sequencer,
			      struct unspool_error *error);

/* Counts those that ended before they could be looked at. The sideband must have been read. */
void targets_finish_privileged(struct privileged_execs *privileged,
			       const struct sideband *sideband);

#endif
