#include "unwind/cli/support/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

uint64_t option_number(struct argp_state *state, const char *option, const char *argument,
		       uint64_t most)
{
	char *end;

	errno = 0;

	uint64_t number = strtoull(argument, &end, 10);

	if (!isdigit((unsigned char)*argument) || *end || errno || number > most)
		argp_error(state, "%s takes a whole number from 0 to %" PRIu64 ", not '%s'", option,
			   most, argument);
	return number;
}

static bool is_any(const struct sink_format *format)
{
	return format != NULL;
}

void add_format_names(struct buffer *out, bool (*wanted)(const struct sink_format *format))
{
	const struct sink_format *format;
	size_t left = 0;

	for (size_t i = 0; (format = sink_format_at(i)); i++)
		left += wanted(format);
	for (size_t i = 0; (format = sink_format_at(i)); i++) {
		if (!wanted(format))
			continue;
		left--;
		buffer_printf(out, "%s%s", format->name, left > 1 ? ", " : left ? " or " : "");
	}
}

const struct sink_format *option_format(struct argp_state *state, const char *name)
{
	const struct sink_format *format = sink_format_named(name);
	CLEANUP(buffer_free) struct buffer names = {0};

	if (format)
		return format;
	add_format_names(&names, is_any);
	argp_error(state, "unknown format '%s'; use %s", name, buffer_text(&names) ?: "another");
	return NULL;
}

/* argp frees a text that isn't the one it gave. */
static char *help_with(int key, const char *text, bool (*wanted)(const struct sink_format *format))
{
	struct buffer help = {0};

	if (key != 'f')
		return (char *)text;
	buffer_printf(&help, "%s: ", text);
	add_format_names(&help, wanted);
	return buffer_text(&help);
}

char *help_with_formats(int key, const char *text, void *input)
{
	(void)input;
	return help_with(key, text, is_any);
}

char *help_with_sum_formats(int key, const char *text, void *input)
{
	(void)input;
	return help_with(key, text, format_takes_sums);
}
