/*
 * Works out a register that a frame's rule needs and the sample lacks, as /proc gives a blocked
 * thread's SP and pc but neither its frame pointer nor its link register.
 */
#ifndef UNWIND_WALK_DEDUCE_H
#define UNWIND_WALK_DEDUCE_H

#include "unwind/walk/step.h"

/*
 * Where the instructions prove its value, sets the register and its bit in the state's `deduced`.
 * Where they prove the caller but not which of its calls it is in, sets walk->vague_pc too.
 */
int deduce_registers(struct walk *walk, const struct rule *rule, bool exact);

#endif
