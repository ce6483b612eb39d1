#include "capture/targets/command_text.h"

#include "capture/system/proc.h"
#include "formats/recording/command.h"

#include <inttypes.h>
#include <stdio.h>

/* The value of a setting may be a secret, and so may a script. The environment is not recorded. */
static void add_discreetly(struct buffer *command, const char *word)
{
	const bool is_text = command->size && strpbrk(word, " \t\n");
	const char *equals = strchr(word, '=');
	char shown[128];

	snprintf(shown, sizeof(shown), "%.*s...",
		 is_text || !equals ? 0 : (int)MIN(equals + 1 - word, 100), word);
	command_add_word(command, is_text || equals ? shown : word);
}

int command_text_describe(const struct options *options, struct buffer *text,
			  struct recording *recording, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer words = {0};

	for (char **word = options->command; word && *word; word++)
		add_discreetly(text, *word);
	if (!options->command && options->pids.count == 1)
		TRY(proc_read(&words, error, "/proc/%" PRIu32 "/cmdline", options->pids.items[0]));
	/* A server that sets its title leaves empty words behind it. */
	for (size_t at = 0; at < words.size; at += strlen((char *)words.data + at) + 1)
		if (words.data[at])
			add_discreetly(text, (char *)words.data + at);
	if (text->size)
		recording->command = buffer_text(text);
	return 0;
}
