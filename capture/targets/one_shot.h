/* Has a running thread sample itself, by a timer that counts only while it runs. */
#ifndef CAPTURE_TARGETS_ONE_SHOT_H
#define CAPTURE_TARGETS_ONE_SHOT_H

#include "capture/sequence/sequencer.h"

/* All zeroes is a closed one. */
struct one_shot {
	VECTOR(int) events; /* one for each CPU, or one for all */
	uint64_t armed_ns;
};

/*
 * Call it now and then until the source yields the trigger's sample: the first may be lost. More
 * than one may come, up to the time that it is closed. A failure leaves it closed.
 */
int one_shot_arm(struct one_shot *shot, struct sequencer *sequencer, const struct trigger *trigger,
		 uint32_t tid, struct unspool_error *error);

void one_shot_close(struct one_shot *shot);

#endif
