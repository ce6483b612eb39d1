#include "unwind/cli/files/extension.h"

#include "formats/base/file.h"
#include "unwind/cli/console/say.h"
#include "unwind/sinks/formats.h"

#include <fnmatch.h>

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
		"*.@(out|tmp|new|old|part)|tmp.????????[[:alnum:]][[:alnum:]])";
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

void warn_of_foreign_extension(const char *path, const char *written)
{
	if (!path || !suggests_format(path))
		return;
	if (strcmp(written, "jsonl") == 0 && has_json_extension(path) &&
	    strcasestr(path_base(path), "trace.json"))
		say("warning: %s gets the jsonl format; for Trace Event JSON, add -f trace", path);
	if (!is_own(path, written))
		say("warning: %s gets the %s format, not what %s suggests; --help lists what can "
		    "be "
		    "written",
		    path, written, extension_of(path));
}

bool has_json_extension(const char *path)
{
	return strcasecmp(extension_of(path), ".json") == 0;
}
