/* Readers seek. These turn what can't be sought in into a temporary file, and return its
 * descriptor. */
#ifndef FORMATS_IN_UNPACK_H
#define FORMATS_IN_UNPACK_H

#include "formats/base/cursor.h"
#include "formats/base/file.h"

#define UNPACK_LIMIT (1024 * 1024 * MIB)

int unpack_copy(int fd, const char *name, struct unspool_error *error);

/* Whether a file that starts so is compressed with zstd or gzip. */
bool unpack_recognize(struct cursor head);

/* Runs of zeroes take no disk. If the data is cut or damaged, sets *cut and keeps what came before.
 */
int unpack_compressed(int fd, const char *name, bool *cut, struct unspool_error *error);

#endif
