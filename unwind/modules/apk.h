/* Libraries that Android runs from inside a zip archive, named as in "base.apk!/lib/x.so". */
#ifndef UNWIND_MODULES_APK_H
#define UNWIND_MODULES_APK_H

#include "formats/base/file.h"

#define APK_SEPARATOR "!/"

/* Reads the member that such a path names. The status is that of the archive. */
int apk_read(const char *path, struct blob *content, struct stat *status,
	     struct unspool_error *error);

#endif
