/* The state of a format that prints the same frames over and over: their text, by key. */
#ifndef UNWIND_SINKS_RENDERED_H
#define UNWIND_SINKS_RENDERED_H

#include "unwind/sinks/sink.h"

/* A format's `begin` and `release`. */
int rendered_begin(struct sink *sink, struct unspool_error *error);
void rendered_release(void *state);

/* Appends what render does, which may depend only on the method and on what the key covers. */
void rendered_add(struct sink *sink, const struct unspool_frame *frame,
		  void (*render)(struct buffer *out, const struct unspool_frame *frame));

#endif
