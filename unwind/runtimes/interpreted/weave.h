/* Puts the frames of a chain between the native frames of a trace. */
#ifndef UNWIND_RUNTIMES_INTERPRETED_WEAVE_H
#define UNWIND_RUNTIMES_INTERPRETED_WEAVE_H

#include "unwind/runtimes/interpreted/sources.h"
#include "unwind/walk/trace.h"

/*
 * Appends trace->chain to trace->added. Returns 1 if
 * a mark had to stand in for any of it, and otherwise 0.
 */
int weave_chain(struct sources *sources, const struct interpreter *interpreter, struct trace *trace,
		struct unspool_error *error);

static inline bool is_evaluator(const struct interpreter *interpreter,
				const struct unspool_frame *frame)
{
	return frame->machinery && frame->function &&
	       starts_with(frame->function, interpreter->evaluator);
}

#endif
