/*
 * Steps out of a frame that has no rule. Each returns as those of step.h do, and where it finds
 * nothing leaves the reason that the state had.
 */
#ifndef UNWIND_WALK_GUESSES_H
#define UNWIND_WALK_GUESSES_H

#include "unwind/walk/step.h"

/* Returns 1 if an interrupted function has its return address in the link register still. */
int guess_is_leaf(struct walk *walk);
int guess_from_entry(struct walk *walk);

/* How far above the frame record at `fp` the frame goes on. */
typedef int64_t record_gap(struct frame_state *state, uint64_t fp);

/* By the frame pointer. `gap` may be NULL for none. */
int guess_from_frame_record(struct walk *walk, bool exact, record_gap *gap);

/* The same, only in generated code: for machines whose compilers keep to no one kind of record. */
int guess_in_generated_code(struct walk *walk, bool exact);

/* By the first word above SP that can be a return address. */
int guess_by_scanning(struct walk *walk);

/* Steps out of generated code that may keep no frame pointer. Each is as in step.h. */

/* By what a runtime knows of the code, or else by its instructions if the sample has them. */
int generated_step(struct walk *walk, bool exact, enum unspool_method *method);

/* For code that borrows the frame of an interpreter in assembly, as LuaJIT's traces do. */
int generated_step_in_borrowed_frame(struct walk *walk);

#endif
