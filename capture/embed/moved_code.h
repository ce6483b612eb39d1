/* Knows a file's code again after a program has moved it to anonymous or huge pages. */
#ifndef CAPTURE_EMBED_MOVED_CODE_H
#define CAPTURE_EMBED_MOVED_CODE_H

#include "capture/embed/modules.h"
#include "capture/system/proc.h"

/*
 * Takes maps of a thread that modules_identify has seen, in ascending order. Each that has no ID,
 * and holds the code of a file whose other parts are mapped around it, becomes a map of that file.
 * Its path then points into `text`.
 */
int moved_code_restore(struct modules *modules, uint32_t tid, struct maps_line *lines, size_t count,
		       struct buffer *text, struct unspool_error *error);

#endif
