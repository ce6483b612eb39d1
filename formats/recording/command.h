/*
 * A command line as one text, for people to read. No pattern can tell a secret, so what is known to
 * be a name is kept, and all else is left out.
 */
#ifndef FORMATS_RECORDING_COMMAND_H
#define FORMATS_RECORDING_COMMAND_H

#include "formats/base/buffer.h"

/* Every chunk of a spool file repeats it. */
#define COMMAND_LIMIT 1024

/* Appends a word, in quotes if it has blanks. A command that is too long ends with "...". */
void command_add_word(struct buffer *command, const char *word);

/* The path, or only its last part if the whole would be taken for a title and be cut. */
const char *command_program_name(const char *path);

/*
 * Appends only the program's name, an interpreter's script, and likewise what a wrapper such as env
 * or perf runs. Each of `words` ends with a NUL.
 */
void command_add_names(struct buffer *command, const struct buffer *words);

/* The same for a command that is one text already. Given only names, it may drop some. */
void command_add_names_of_text(struct buffer *command, const char *text);

/* Whether the text may have more than those names. */
bool command_has_arguments(const char *text);

#endif
