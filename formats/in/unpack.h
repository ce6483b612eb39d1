/* Readers seek. These turn the top layer of an input into a file, and return its descriptor. */
#ifndef FORMATS_IN_UNPACK_H
#define FORMATS_IN_UNPACK_H

#include "formats/in/layer.h"

/*
 * Filler past the end that the content claims for itself is left out, as a fault. Filler before
 * that may take half of the room in $TMPDIR.
 */
int unpack_content(struct layers *layers, struct unspool_error *error);

/*
 * For what doesn't start as any recording. Only its head is kept, unless a spool file's chunk comes
 * as soon as that of a damaged one may.
 */
int unpack_from_chunk(struct layers *layers, struct unspool_error *error);

#endif
