/* Keeps an output from posing as what its file's name suggests. Letter case never matters. */
#ifndef UNWIND_CLI_FILES_EXTENSION_H
#define UNWIND_CLI_FILES_EXTENSION_H

#include "formats/base/error.h"

bool has_json_extension(const char *path);

/* Fails for the name of a picture or of a recording. The path may be NULL. */
int refuse_foreign_extension(const char *path, struct unspool_error *error);

/* Warns of an extension that doesn't belong to the format that is written. The path may be NULL. */
void warn_of_foreign_extension(const char *path, const char *written);

#endif
