#include "capture/targets/command_text.h"

#include "capture/system/proc.h"
#include "formats/base/file.h"
#include "formats/recording/command.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

/* A process can put any title in the place of its words. Then only its file's name is certain. */
static int replace_title(uint32_t pid, struct buffer *words, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer name = {0};
	const char *first = (char *)words->data, *base = path_base(first);
	char link[32], file[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%" PRIu32 "/exe", pid);
	if (readlink(link, file, sizeof(file) - 1) < 0)
		*file = 0;
	TRY(proc_read(&name, error, "/proc/%" PRIu32 "/comm", pid));

	char *comm = buffer_text(&name);

	if (!comm)
		return fail_memory(error);
	comm[strcspn(comm, "\n")] = 0;
	if (*base && !strchr(first, ' ') &&
	    (strcmp(base, comm) == 0 || starts_with(path_base(file), base) ||
	     (*first == '/' && access(first, X_OK) == 0)))
		return 0;
	words->size = 0;
	buffer_add_string(words, command_program_name(*file ? file : comm));
	return 0;
}

static int list_words(const struct options *options, struct buffer *words,
		      struct unspool_error *error)
{
	for (char **word = options->command; word && *word; word++)
		buffer_add_string(words, word == options->command && !options->keeps_arguments
						 ? command_program_name(*word)
						 : *word);
	if (options->command || options->pids.count != 1)
		return 0;
	TRY(proc_read(words, error, "/proc/%" PRIu32 "/cmdline", options->pids.items[0]));
	/* A title leaves empty words behind it, or lacks the last NUL. */
	while (words->size && !words->data[words->size - 1])
		words->size--;
	if (!words->size)
		return 0;
	buffer_add_char(words, 0);
	return options->keeps_arguments || words->failed
		       ? 0
		       : replace_title(options->pids.items[0], words, error);
}

int command_text_describe(const struct options *options, struct buffer *text,
			  struct recording *recording, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer words = {0};

	TRY(list_words(options, &words, error));
	if (words.failed)
		return fail_memory(error);
	if (options->keeps_arguments)
		for (size_t at = 0; at < words.size; at += strlen((char *)words.data + at) + 1)
			command_add_word(text, (char *)words.data + at);
	else
		command_add_names(text, &words);
	recording->keeps_arguments = options->keeps_arguments;
	if (text->size)
		recording->command = buffer_text(text);
	return text->failed ? fail_memory(error) : 0;
}
