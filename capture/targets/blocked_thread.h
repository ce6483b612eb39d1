/* Describes a blocked thread without BPF. /proc gives only a few of its registers. */
#ifndef CAPTURE_TARGETS_BLOCKED_THREAD_H
#define CAPTURE_TARGETS_BLOCKED_THREAD_H

#include "bpf/wire.h"
#include "formats/base/error.h"
#include "formats/machine/registers.h"

/*
 * Takes the thread's IDs and flags, and fills in the rest; the state is 0 if it has exited. Returns
 * whether it is blocked. Then `known` has its registers, and the thread has only SP among its own.
 */
int blocked_thread_describe(struct wire_thread *thread, struct registers *known,
			    struct unspool_error *error);

/* Returns 1 if it hasn't run since then. */
int blocked_thread_is_still(const struct wire_thread *thread, struct unspool_error *error);

#endif
