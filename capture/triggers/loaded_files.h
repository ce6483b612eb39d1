/* The programs and libraries that the targets have loaded, or are likely to. */
#ifndef CAPTURE_TRIGGERS_LOADED_FILES_H
#define CAPTURE_TRIGGERS_LOADED_FILES_H

#include "capture/triggers/binary.h"

/* The binary is open only during the call. */
typedef int file_visitor(void *context, const struct binary *binary, struct unspool_error *error);

/*
 * Visits each once: what the -p processes have mapped, or else the programs in the command and what
 * is preloaded; and the files of a list of names that ends with NULL. With a file come its loader
 * and the libraries that it needs. What can't be found is passed over.
 */
int loaded_files_visit(const struct options *options, const char *const *others,
		       file_visitor *visit, void *context, struct unspool_error *error);

#endif
