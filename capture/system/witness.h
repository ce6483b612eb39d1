/*
 * A child that does nothing but tell which signals it gets. A siginfo_t is the same whether a
 * signal was sent to one process or to its group, and only the latter reaches the witness too.
 */
#ifndef CAPTURE_SYSTEM_WITNESS_H
#define CAPTURE_SYSTEM_WITNESS_H

#include "formats/base/common.h"

#include <sys/types.h>

/* All zeroes is none, which hears nothing. */
struct witness {
	pid_t pid;
	int channel;	   /* readable when it has something to tell; -1 once it has gone */
	unsigned awaiting; /* answers to witness_listen */
};

/*
 * Leaves none if no process can be made. `command` ends the recorder's own command line, and is all
 * of it that the witness keeps after its name. It lives no longer than its parent.
 */
void witness_start(struct witness *witness, char *const *command);

/*
 * The signals that it has told of since the last call, with bit N - 1 for signal N. If `waits`,
 * that is all that were sent to it by now.
 */
uint64_t witness_listen(struct witness *witness, bool waits);

void witness_end(struct witness *witness);

#endif
