#include "formats/recording/command.h"

#include "formats/base/file.h"

#include <fnmatch.h>
#include <stdio.h>

/*
 * The options of programs that run a script or another program, as far as they are certain.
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

#define DIGITS "0123456789"

static const struct launcher launchers[] = {
	{.names = "python pypy python3.[0-9][0-9][dt] python3-dbg",
	 .naming = "-m",
	 .flags = "bBdEiIOPqRsSuvx",
	 .letters = "WX"},
	{.names = "node nodejs",
	 .opaque = "--eval* --print* --run* inspect",
	 .alone = "--no-* --perf-* --trace-gc* --trace-warnings --expose[-_]gc --inspect "
		  "--inspect-brk --prof --jitless --enable-source-maps --interpreted-frames-*",
	 .valued = "--require --import --loader",
	 .letters = "rC"},
	{.names = "ruby jruby",
	 .alone = "--*jit --disable-* --enable-* --verbose",
	 .flags = "adlnpsSvwUW" DIGITS,
	 .suffixed = ":iF",
	 .letters = "CEIr"},
	{.names = "perl",
	 .flags = "acdfglnpsStTuUwWX" DIGITS,
	 .suffixed = ":CDFimM",
	 .letters = "I"},
	{.names = "php",
	 .opaque = "-- --run* --file* --process-*",
	 .naming = "-f",
	 .flags = "CeHnq",
	 .letters = "cdz"},
	{.names = "sh ash bash dash ksh mksh zsh",
	 .alone = "--login --noprofile --norc --posix",
	 .valued = "[-+][oO] -[aeux][aeux]o -[aeux]o -[aeux][aeux][aeux]o --rcfile",
	 .flags = "aCeEfilmnpruvx"},
	{.names = "java",
	 .opaque = "--module=*",
	 .naming = "-jar -m --module",
	 .alone = "-[DX]?* -agent*:* -javaagent:* -verbose* -[de]a -[de]a:* -server -client "
		  "--enable-preview",
	 .valued = "-cp -classpath --class-path -p --module-path --add-modules --add-opens "
		   "--add-exports"},
	{.names = "lua luajit", .flags = "EiWv", .suffixed = "O", .letters = "jl"},
	{.names = "tclsh wish", .valued = "-encoding"},
	{.names = "Rscript", .alone = "--vanilla --no-*"},
	{.names = "julia",
	 .opaque = "--eval* --print* --module*",
	 .alone = "-[gO][0-3]",
	 .flags = "iq",
	 .letters = "JLpt"},
	{.names = "dotnet", .verbs = "exec"},
	{.names = "mono", .alone = "--debug --llvm"},
	{.names = "escript", .flags = "cdins"},

	{.names = "env",
	 .runs_program = true,
	 .opaque = "--s*",
	 .alone = "[!-]*=* - --ignore-environment",
	 .flags = "iv",
	 .letters = "Cu"},
	{.names = "sudo doas",
	 .runs_program = true,
	 .alone = "[!-]*=*",
	 .flags = "EHn",
	 .letters = "gu"},
	{.names = "nice", .runs_program = true, .flags = DIGITS, .letters = "n"},
	{.names = "ionice", .runs_program = true, .flags = "t", .letters = "cn"},
	{.names = "timeout",
	 .runs_program = true,
	 .takes_number = true,
	 .alone = "--foreground --preserve-status",
	 .flags = "v",
	 .letters = "ks"},
	{.names = "taskset", .runs_program = true, .takes_number = true, .flags = "ac"},
	{.names = "chrt", .runs_program = true, .takes_number = true, .flags = "bfior"},
	{.names = "stdbuf", .runs_program = true, .letters = "eio"},
	{.names = "time", .runs_program = true, .flags = "apqv", .letters = "fo"},
	{.names = "nohup setsid", .runs_program = true, .flags = "cfw"},
	{.names = "perf perf_ simpleperf",
	 .runs_program = true,
	 .verbs = "record",
	 .alone = "--all-* --no-* --buildid-* --sample-* --*-events --off-cpu --per-thread --quiet "
		  "--threads --namespaces --user-regs --timestamp --data --weight",
	 .valued = "--call-graph --event --freq --count --output --mmap-pages --pid --tid --cpu "
		   "--clockid --delay --filter --duration",
	 .flags = "abBdgiNnPqRsTvW",
	 .suffixed = "ISz",
	 .letters = "cCDefFGjkmoprtu"},
};

static bool launcher_lists(const char *list, const char *word)
{
	char pattern[32];

	for (size_t size; list && *list; list += size + (list[size] == ' ')) {
		size = strcspn(list, " ");
		snprintf(pattern, sizeof(pattern), "%.*s", (int)size, list);
		if (fnmatch(pattern, word, 0) == 0)
			return true;
	}
	return false;
}

/* NULL for any other program. */
static const struct launcher *launcher_find(const char *path)
{
	char name[32];
	size_t size = strlen(path_base(path));

	if (size >= sizeof(name))
		return NULL;
	memcpy(name, path_base(path), size);
	while (size && strchr(DIGITS ".", name[size - 1]))
		size--;
	name[size] = 0;
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (launcher_lists(launchers[i].names, name))
			return &launchers[i];
	return NULL;
}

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
