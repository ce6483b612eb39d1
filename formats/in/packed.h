#ifndef FORMATS_IN_PACKED_H
#define FORMATS_IN_PACKED_H

#include "formats/in/reader.h"

/*
 * Puts the recording that a regular file holds in the place of the reader's file; one that isn't
 * packed stays. If that recording is a folder, also sets the format.
 */
int reader_unpack(struct reader *reader, struct unpacking *unpacking, struct unspool_error *error);

#endif
