/* Steps out of generated code that may keep no frame pointer. Each is as in step.h. */
#ifndef UNWIND_WALK_GENERATED_H
#define UNWIND_WALK_GENERATED_H

#include "unwind/walk/step.h"

/* By what a runtime knows of the code, or else by its instructions if the sample has them. */
int generated_step(struct walk *walk, bool exact, enum unspool_method *method);

/* For code that borrows the frame of an interpreter in assembly, as LuaJIT's traces do. */
int generated_step_in_borrowed_frame(struct walk *walk);

#endif
