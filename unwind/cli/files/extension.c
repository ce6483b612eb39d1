#include "unwind/cli/files/extension.h"

#include "formats/base/file.h"
#include "unwind/cli/console/say.h"
#include "unwind/sinks/formats.h"

/* Each has a space on both sides. */
static const char foreign[] =
	" svg svgz png jpg jpeg gif bmp webp avif tif tiff pdf ps eps dot gv"
	" csv tsv xls xlsx ods parquet arrow avro db sql sqlite sqlite3"
	" xml xhtml yaml yml toml ini json5 bson cbor msgpack proto"
	" md markdown rst tex rtf doc docx odt pptx"
	" gz tgz bz2 xz lz4 lzma zst zstd br z zip 7z rar tar"
	" prof profile cpuprofile speedscope callgrind cachegrind gprof jfr nettrace etl"
	" trace pftrace perfetto perfetto-trace ctf otlp data spool core dmp ";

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

static bool is_listed(const char *list, const char *extension)
{
	char word[32];

	return *extension &&
	       snprintf(word, sizeof(word), " %s ", extension + 1) < (int)sizeof(word) &&
	       strcasestr(list, word);
}

/* Those of the foreign extensions that are true of a format. */
static const char *fitting(const char *format)
{
	const struct sink_format *sink = sink_format_named(format);

	if (sink)
		return sink->fitting_extensions ?: "";
	return strcmp(format, "spool") == 0 ? " spool zst zstd " : "";
}

void warn_of_foreign_extension(const char *path, const char *written)
{
	const char *extension = extension_of(path);

	if (strcmp(written, "jsonl") == 0 && strcasecmp(extension, ".json") == 0 &&
	    strcasestr(path_base(path), "trace.json"))
		say("warning: %s gets the jsonl format; for Trace Event JSON, add -f trace", path);
	if (is_listed(foreign, extension) && !is_listed(fitting(written), extension))
		warn_of_extension(path, written);
}

void warn_of_extension(const char *path, const char *written)
{
	say("warning: %s gets the %s format, not what %s suggests; --help lists what can be "
	    "written",
	    path, written, extension_of(path));
}

bool has_json_extension(const char *path)
{
	return strcasecmp(strrchr(path, '.') ?: "", ".json") == 0;
}
