/* Copies the stack of a thread that isn't running, from outside its process. */
#ifndef CAPTURE_TARGETS_STACK_COPY_H
#define CAPTURE_TARGETS_STACK_COPY_H

#include "bpf/wire.h"
#include "capture/options.h"
#include "capture/system/proc.h"
#include "formats/machine/machine.h"

/* Set the first member, and zero the rest. It is quickest given one process after another. */
struct stack_copier {
	const struct options *options;
	uint32_t pid; /* that the rest is of */
	uint64_t start_stack;
	VECTOR(struct unspool_map) maps; /* without paths */
};

struct stack_copy {
	struct unspool_span spans[2]; /* the caller frees the data of the first */
	size_t count;
	bool is_cut;
};

const struct machine *machine_of_thread(const struct wire_thread *thread);

/* The thread pointer is 0 if unknown. What can't be read is left out. */
int stack_copy(struct stack_copier *copier, const struct wire_thread *thread,
	       struct stack_copy *copy, struct unspool_error *error);

#endif
