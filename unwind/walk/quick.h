/* The steps that nearly every stack needs alone. They track only the pc, SP and frame pointer. */
#ifndef UNWIND_WALK_QUICK_H
#define UNWIND_WALK_QUICK_H

#include "unwind/walk/step.h"

/*
 * Goes on from the walk's state, which is in `first`. Returns 1 if that has finished the trace.
 * At anything out of the ordinary it returns 0, with the trace and the state as they were, and sets
 * *reached to the index of that frame: all judgement is left to the careful steps.
 */
int walk_quickly(struct walk *walk, struct trace_frame first, size_t *reached);

#endif
