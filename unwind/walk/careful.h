/* The careful walk: every register, every kind of rule, and guesses where there is none. */
#ifndef UNWIND_WALK_CAREFUL_H
#define UNWIND_WALK_CAREFUL_H

#include "unwind/walk/step.h"

/* Replaces the trace, starting from a fresh state. */
int walk_carefully(struct walk *walk);

#endif
