/*
 * The kernel looks at an instruction only when it first sets a probe there, and if that is as a
 * file is mapped, it keeps a refusal to itself. So a process of the recorder's own maps the files
 * first.
 */
#ifndef CAPTURE_SOURCES_BPF_TRIAL_H
#define CAPTURE_SOURCES_BPF_TRIAL_H

#include "capture/probes/plan.h"

/*
 * Marks each of the set's probes that the kernel refused. Returns the descriptor of an event on the
 * set's tracepoint, whose process has ended.
 */
int trial_run(const struct probe_set *set, uint64_t tracepoint, bool *is_refused,
	      struct unspool_error *error);

#endif
