#ifndef FORMATS_IN_PACKED_H
#define FORMATS_IN_PACKED_H

#include "formats/in/reader.h"

/*
 * Puts the recording that a file or a pipe holds in the place of the reader's file; a file that
 * isn't packed stays. Of what is no recording, only the start is put there. If that recording is a
 * folder, also sets the format.
 */
int reader_unpack(struct reader *reader, struct unpacking *unpacking, struct unspool_error *error);

#endif
