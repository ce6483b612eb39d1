/* A command line as one text, for people to read. */
#ifndef FORMATS_RECORDING_COMMAND_H
#define FORMATS_RECORDING_COMMAND_H

#include "formats/base/buffer.h"

/* Every chunk of a spool file repeats it. */
#define COMMAND_LIMIT 1024

/* Appends a word, in quotes if it has blanks. A command that is too long ends with "...". */
static inline void command_add_word(struct buffer *command, const char *word)
{
	const char *quote = !*word || strpbrk(word, " \t\n") ? "'" : "";

	if (command->size > COMMAND_LIMIT)
		return;
	buffer_printf(command, "%s%s%s%s", command->size ? " " : "", quote, word, quote);
	if (command->size > COMMAND_LIMIT) {
		command->size = COMMAND_LIMIT;
		buffer_add_text(command, "...");
	}
}

#endif
