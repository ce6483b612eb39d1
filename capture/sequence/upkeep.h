/* Keeps the recorder's memory in proportion to what is alive, however long it runs. */
#ifndef CAPTURE_SEQUENCE_UPKEEP_H
#define CAPTURE_SEQUENCE_UPKEEP_H

#include "capture/sequence/sequencer.h"

/* Forgets dead processes and their strings, and empties caches that have grown large. */
int upkeep(struct sequencer *sequencer, struct unspool_error *error);

#endif
