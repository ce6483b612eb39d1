/* Adds an interpreter's frames to a chunk, after the objects that the chunk doesn't have yet. */
#ifndef FORMATS_SPOOL_CHAIN_WRITER_H
#define FORMATS_SPOOL_CHAIN_WRITER_H

#include "formats/base/buffer.h"
#include "formats/base/table.h"
#include "formats/recording/chain.h"

/* `objects` starts empty with each chunk. Lack of memory fails the content. */
void spool_add_chain(struct buffer *content, struct table *objects, const struct chain *chain);

#endif
