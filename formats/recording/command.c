#include "formats/recording/command.h"

#include "formats/base/cursor.h"
#include "formats/base/file.h"
#include "formats/recording/launchers.h"

#define BLANKS " \t\n"
/* These are in settings, addresses, code and java's @file, and seldom in the name of a file. */
#define NOT_IN_NAMES "=:;'\"`$(){}<>|&\n"
#define CUT_MARK "..."

void command_add_word(struct buffer *command, const char *word)
{
	const char *quote = !*word || strpbrk(word, BLANKS) ? "'" : "";

	if (command->size > COMMAND_LIMIT)
		return;
	buffer_printf(command, "%s%s%s%s", command->size ? " " : "", quote, word, quote);
	if (command->size > COMMAND_LIMIT) {
		command->size = COMMAND_LIMIT;
		buffer_add_text(command, CUT_MARK);
	}
}

static bool is_name(const char *word)
{
	return *word && !strchr("-+@", *word) && !strpbrk(word, NOT_IN_NAMES) &&
	       !ends_with(word, CUT_MARK);
}

static bool has_letter(const char *set, char letter)
{
	return set && strchr(set, letter);
}

/* Passes over the option's value, if it has one. False if that can't be told. */
static bool skip_option(const struct launcher *launcher, const char *option, struct cursor *words)
{
	if (option[1] == '-') {
		struct cursor ahead = *words;

		return strchr(option, '=') || *cursor_string(&ahead) == '-';
	}
	for (const char *letter = option + 1; *letter; letter++) {
		if (has_letter(launcher->flags, *letter))
			continue;
		if (!has_letter(launcher->letters, *letter))
			return has_letter(launcher->suffixed, *letter);
		if (!letter[1])
			cursor_string(words);
		break;
	}
	return option[1];
}

/* Returns the first word that is neither an option nor its value, or "" where there is doubt. */
static const char *find_operand(struct buffer *command, const struct launcher *launcher,
				struct cursor *words)
{
	for (;;) {
		const char *word = cursor_string(words);

		if (launcher_lists(launcher->opaque, word))
			return "";
		if (strcmp(word, "--") == 0)
			return cursor_string(words);
		if (launcher_lists(launcher->naming, word)) {
			const char *script = cursor_string(words);

			if (is_name(script))
				command_add_word(command, word);
			return script;
		}
		if (launcher_lists(launcher->verbs, word))
			command_add_word(command, word);
		else if (launcher_lists(launcher->valued, word))
			cursor_string(words);
		else if (launcher_lists(launcher->alone, word))
			continue;
		else if (*word != '-')
			return word;
		else if (!skip_option(launcher, word, words))
			return "";
	}
}

const char *command_program_name(const char *path)
{
	return strpbrk(path, BLANKS NOT_IN_NAMES) ? path_base(path) : path;
}

/* A process may have made a title of its name, with anything after the first word. */
static bool add_program(struct buffer *command, const char *word)
{
	CLEANUP(buffer_free) struct buffer name = {0};

	buffer_add(&name, word, strcspn(word, BLANKS NOT_IN_NAMES));
	if (name.size && buffer_text(&name))
		command_add_word(command, buffer_text(&name));
	command->failed |= name.failed;
	return !word[name.size];
}

void command_add_names(struct buffer *command, const struct buffer *words)
{
	struct cursor rest = cursor_over(words->data, words->size);
	const char *word = cursor_string(&rest);

	command->failed |= words->failed;
	while (add_program(command, word)) {
		const struct launcher *launcher = launcher_find(word);

		word = launcher ? find_operand(command, launcher, &rest) : "";
		if (launcher && launcher->takes_number && *word >= '0' && *word <= '9')
			word = cursor_string(&rest);
		if (!is_name(word))
			return;
		if (!launcher->runs_program) {
			command_add_word(command, word);
			return;
		}
	}
}

void command_add_names_of_text(struct buffer *command, const char *text)
{
	CLEANUP(buffer_free) struct buffer words = {0};

	while (*text) {
		bool is_quoted = *text == '\'';
		size_t size = strcspn(text += is_quoted, is_quoted ? "'" : " ");

		buffer_add(&words, text, size);
		buffer_add_char(&words, 0);
		text += size + (is_quoted && text[size]);
		/* Quotes are not escaped, so after one inside a word no more can be told apart. */
		if (*text++ != ' ' || (is_quoted && strchr(text, '\'')))
			break;
	}
	command_add_names(command, &words);
}

bool command_has_arguments(const char *text)
{
	CLEANUP(buffer_free) struct buffer names = {0};

	command_add_names_of_text(&names, text);
	return strcmp(buffer_text(&names) ?: "", text) != 0;
}
