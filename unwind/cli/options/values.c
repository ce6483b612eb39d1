#include "unwind/cli/options/values.h"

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

/* Such as "operator[]", "main.(*T).run" and "parse(int", which are no regular expressions. */
static bool could_be_name(const char *text)
{
	return strpbrk(text, "([") && (isalpha((unsigned char)*text) || strchr("_:~", *text) ||
				       (*text == '(' && strchr(text, ')')));
}

error_t option_pattern(struct argp_state *state, const char *option, const char *text,
		       struct patterns *patterns)
{
	if (!vector_push(&patterns->texts, text))
		return ENOMEM;

	regex_t *pattern = malloc(sizeof(*pattern));
	int problem =
		pattern && vector_reserve(&patterns->expressions, patterns->expressions.count + 1)
			? regcomp(pattern, text, REG_EXTENDED | REG_NOSUB)
			: REG_ESPACE;
	char reason[128];

	if (!problem) {
		patterns->expressions.items[patterns->expressions.count++] = pattern;
		return 0;
	}
	regerror(problem, NULL, reason, sizeof(reason));
	free(pattern);
	if (problem != REG_ESPACE && could_be_name(text))
		return 0;
	if (problem != REG_ESPACE)
		argp_error(state, "%s takes a regular expression, but in '%s': %s", option, text,
			   reason);
	return ENOMEM;
}

unsigned option_argument_number(struct argp_state *state, const char *word, const char *text)
{
	size_t size = strlen(word);
	char *end;

	if (strncasecmp(text, word, size) != 0 || text[size] != ':')
		return 0;

	unsigned long number = strtoul(text + size + 1, &end, 10);

	if (*end || number < 1 || number > ARGUMENT_LIMIT)
		argp_error(state, "'%s' needs an argument's number, from 1 to %d, as in %s:1", text,
			   ARGUMENT_LIMIT, word);
	return (unsigned)number;
}

size_t edit_distance(const char *typed, const char *name)
{
	size_t row[LONGEST_COMPARED + 1], size = strnlen(name, LONGEST_COMPARED);

	for (size_t i = 0; i <= size; i++)
		row[i] = i;
	for (; *typed; typed++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= size; i++) {
			size_t changed = diagonal + (tolower((unsigned char)*typed) !=
						     tolower((unsigned char)name[i - 1]));

			diagonal = row[i];
			row[i] = MIN(changed, MIN(row[i - 1], row[i]) + 1);
		}
	}
	return row[size];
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
