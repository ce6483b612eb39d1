/* Stops one thread with ptrace for a moment, in a way that its program doesn't notice. */
#ifndef CAPTURE_SYSTEM_HALT_H
#define CAPTURE_SYSTEM_HALT_H

#include "bpf/wire.h"
#include "capture/system/proc.h"
#include "formats/machine/machine.h"

#define HALT_VECTOR_WORDS 128

/* All zeroes is none. */
struct halt {
	uint32_t tid;		       /* while it is stopped */
	int signal;		       /* that it was about to take */
	const struct machine *machine; /* the thread's; NULL if its registers can't be had */
	uint64_t registers[WIRE_REGISTER_LIMIT];
	uint32_t register_count;
	uint64_t vector_note[HALT_VECTOR_WORDS]; /* as a core has it */
	bool has_vectors;
};

/* Returns 1, or 0 if the thread has gone. One that is slow to stop fails, and is added to `late`.
 */
int halt_begin(struct halt *halt, uint32_t tid, id_list *late, struct unspool_error *error);
void halt_end(struct halt *halt);

/* Lets those go on that have stopped by now. To be called often. */
void halt_release_late(id_list *late);

#endif
