/* The state of a format that prints the same frames over and over: their text, by key. */
#ifndef FORMATS_OUT_RENDERED_H
#define FORMATS_OUT_RENDERED_H

#include "formats/out/sink.h"

/* A format's `begin` and `release`. */
int rendered_begin(struct sink *sink, struct unspool_error *error);
void rendered_release(void *state);

/* Appends what render does, which may depend only on what the frame's key covers. */
void rendered_add(struct sink *sink, const struct unspool_frame *frame,
		  void (*render)(struct buffer *out, const struct unspool_frame *frame));

#endif
