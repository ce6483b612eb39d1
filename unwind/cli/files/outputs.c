#include "unwind/cli/files/outputs.h"

#include "formats/base/file.h"
#include "formats/in/layer.h"
#include "formats/recording/maps.h"
#include "formats/recording/units.h"
#include "unwind/cli/console.h"

#include <elf.h>
#include <fnmatch.h>
#include <signal.h>

/* With its dot, or "". */
static const char *extension_of(const char *path)
{
	return strrchr(path_base(path ?: ""), '.') ?: "";
}

int refuse_foreign_extension(const char *path, struct unspool_error *error)
{
	const char *extension = extension_of(path);

	if (strcasecmp(extension, ".svg") == 0 || strcasecmp(extension, ".png") == 0)
		return fail_usage(
			error, "%s: no pictures are written; a flame graph is an .html file", path);
	if (strcasecmp(extension, ".spool") == 0)
		return fail_usage(error, "%s: recordings are written by `unspool pack' and `trim'",
				  path);
	return 0;
}

/* A version, a date or a mark of what is unfinished says nothing of the format. Nor does mktemp. */
static bool suggests_format(const char *path)
{
	static const char silent[] =
		"@(?(.)*([!.])|*.?(v)*([-_:+0-9])|*.[0-9][0-9]*([-_:+0-9tz])|"
		"*.@(out|tmp|new|old|part|expected)|tmp.????????[[:alnum:]][[:alnum:]])";
	struct stat status;

	return fnmatch(silent, path_base(path), FNM_EXTMATCH | FNM_CASEFOLD) != 0 &&
	       (stat(path, &status) < 0 || S_ISREG(status.st_mode));
}

/* Each word of the list has a space on both sides. */
static bool is_listed(const char *list, const char *extension)
{
	char word[32];

	return list && snprintf(word, sizeof(word), " %s ", extension + 1) < (int)sizeof(word) &&
	       strcasestr(list, word);
}

static bool is_own(const char *path, const char *format)
{
	const struct sink_format *sink = sink_format_named(format);
	const char *extension = extension_of(path);

	if (strcasecmp(extension + 1, format) == 0)
		return true;
	if (strcmp(format, "spool") == 0)
		return is_listed(" zst zstd ", extension);
	if (is_listed(" txt text log ", extension))
		return !sink || !sink->binary;
	return sink && (sink == sink_format_of_path(path) ||
			is_listed(sink->fitting_extensions, extension));
}

static void warn_of_foreign_extension(const char *path, const char *written)
{
	if (!path || !suggests_format(path))
		return;
	if (strcmp(written, "jsonl") == 0 && has_json_extension(path) &&
	    strcasestr(path_base(path), "trace.json"))
		say("warning: %s gets the jsonl format; for Trace Event JSON, add -f trace", path);
	if (!is_own(path, written))
		say("warning: %s gets the %s format, not what %s suggests; --help lists what can "
		    "be written",
		    path, written, extension_of(path));
}

bool has_json_extension(const char *path)
{
	return strcasecmp(extension_of(path), ".json") == 0;
}

static char unfinished_output[PATH_MAX];

static const char *file_mapped_at(uintptr_t address)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct maps_line line;
	char *text = NULL;
	size_t room = 0;

	while (maps && getline(&text, &room, maps) > 0)
		if (maps_parse_line(text, &line) && line.map.start <= address &&
		    address < line.map.end)
			return line.map.path;
	return "an input or binary";
}

/* The fault comes from a read of the file's bytes, never from inside malloc, so stdio is safe. */
static void end_at_cut_file(int number, siginfo_t *fault, void *context)
{
	(void)number;
	(void)context;
	unlink(unfinished_output);
	say("%s was cut short, or its disk failed, while it was being read; try again once it is "
	    "whole",
	    file_mapped_at((uintptr_t)fault->si_addr));
	_exit(EXIT_FAILURE);
}

void signals_report_file_faults(void)
{
	struct sigaction action = {.sa_sigaction = end_at_cut_file, .sa_flags = SA_SIGINFO};

	signal(SIGXFSZ, SIG_IGN);
	sigaction(SIGBUS, &action, NULL);
}

static void remove_unfinished_output(int number)
{
	unlink(unfinished_output);
	signal(number, SIG_DFL);
	raise(number);
}

void signals_guard_output(const struct output *output)
{
	static const int endings[] = {SIGINT, SIGTERM, SIGHUP};

	memcpy(unfinished_output, output->temporary, sizeof(unfinished_output));
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (signal(endings[i], remove_unfinished_output) == SIG_IGN)
			signal(endings[i], SIG_IGN);
}

/* What the file is, if no output may replace it; or NULL. A damaged recording may yet be mended. */
static const char *precious_kind(const char *path)
{
	struct unspool_error ignored;
	struct stat status;
	char magic[SELFMAG] = "";
	AUTO_CLOSE int fd = file_open_regular(path, &status, &ignored);
	struct unpacking unpacking = {.name = path};
	CLEANUP(layers_close) struct layers layers = {.unpacking = &unpacking};

	if (fd < 0)
		return NULL;

	const int packing =
		layers_add_file(&layers, fd, &ignored) ?: layers_decompress(&layers, &ignored);

	if (packing == UNSPOOL_ERROR_USAGE)
		return "packed, and libarchive is not there to look inside";
	if (packing > PACKING_NONE)
		return "an archive";
	if (reader_recognizes(path))
		return "a recording";
	file_read_at(fd, path, 0, magic, sizeof(magic), &ignored);
	return memcmp(magic, ELFMAG, SELFMAG) == 0 ? "a program or library" : NULL;
}

int refuse_precious(const struct inputs *inputs, const char *path, struct unspool_error *error)
{
	vector_for_each (input, &inputs->paths)
		if (path && is_same_file(strcmp(*input, "-") == 0 ? "/dev/stdin" : *input, path))
			return fail_usage(error,
					  "%s is also an input; choose another name for the output",
					  path);

	const char *kind = path && strcmp(path, "-") != 0 ? precious_kind(path) : NULL;

	return kind ? fail_usage(error,
				 "%s is %s; remove it, or choose another name for the output", path,
				 kind)
		    : 0;
}

int open_output(const struct inputs *inputs, const char *path, const char *format, mode_t mode,
		struct output *output, struct unspool_error *error)
{
	TRY(refuse_precious(inputs, path, error));
	TRY(output_open(output, path, mode, error));
	signals_guard_output(output);
	warn_of_foreign_extension(path, format);
	return 0;
}

void warn_of_mixed_units(const struct profile *profile, const char *option)
{
	const struct profile_event *first = profile->events.items;

	vector_for_each (event, &profile->events) {
		if (strcmp(unit_value_name(event->unit), unit_value_name(first->unit)) == 0)
			continue;
		say("warning: the folded lines of '%s' count %s, and those of '%s' %s; for one "
		    "flame graph, choose with %s",
		    first->name, unit_value_name(first->unit), event->name,
		    unit_value_name(event->unit), option);
		return;
	}
}
