/* The options of programs that run a script or another program, as far as they are certain. */
#ifndef FORMATS_RECORDING_LAUNCHERS_H
#define FORMATS_RECORDING_LAUNCHERS_H

#include "formats/base/common.h"

/*
 * Lists are of shell patterns with spaces between, and any member but the first may be NULL. An
 * option whose value is the program's text, such as -c, is in `opaque`, or is a letter that is in
 * no set.
 */
struct launcher {
	const char *names;  /* without a version at the end */
	bool runs_program;  /* and not a script */
	bool takes_number;  /* between its options and that */
	const char *verbs;  /* words that come before the options, and are kept */
	const char *opaque; /* words after which nothing is known to be a name */
	const char *naming; /* options that the script follows, and that are kept with it */
	const char *alone;  /* words that take no value */
	const char *valued; /* words that take the next one */
	/* Letters, of which one word may have several. */
	const char *flags;    /* take no value */
	const char *suffixed; /* take the rest of the word, if any */
	const char *letters;  /* take the rest of the word, or else the next one */
};

/* NULL for any other program. */
const struct launcher *launcher_find(const char *path);

bool launcher_lists(const char *list, const char *word);

#endif
