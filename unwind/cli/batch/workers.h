/* Runs a batch's jobs on threads, the largest first, and shows how far they are. */
#ifndef UNWIND_CLI_BATCH_WORKERS_H
#define UNWIND_CLI_BATCH_WORKERS_H

#include "unwind/cli/batch/job.h"

int workers_run(struct job *jobs, size_t count, const struct batch_plan *plan, unsigned threads,
		struct unspool_error *error);

#endif
