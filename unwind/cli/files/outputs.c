#include "unwind/cli/files/outputs.h"

#include "formats/base/file.h"
#include "formats/in/layer.h"
#include "formats/recording/units.h"
#include "unwind/cli/files/extension.h"
#include "unwind/cli/files/signals.h"

#include <elf.h>

bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 &&
	       (S_ISREG(first.st_mode) || S_ISDIR(first.st_mode)) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool is_recording(const char *path)
{
	struct stat status;

	/* One that is damaged may yet be mended. */
	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && reader_recognizes(path);
}

static bool is_archive(const char *path)
{
	struct unspool_error ignored;
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(path, &status, &ignored);
	struct unpacking unpacking = {.name = path};
	CLEANUP(layers_close) struct layers layers = {.unpacking = &unpacking};

	return fd >= 0 && layers_add_file(&layers, fd, &ignored) == 0 &&
	       layers_decompress(&layers, &ignored) > PACKING_NONE;
}

static bool is_elf(const char *path)
{
	struct unspool_error ignored;
	struct stat status;
	char magic[SELFMAG];
	AUTO_CLOSE int fd = file_open_regular(path, &status, &ignored);

	return fd >= 0 && file_read_at(fd, path, 0, magic, sizeof(magic), &ignored) == 0 &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

int refuse_precious(const struct inputs *inputs, const char *path, struct unspool_error *error)
{
	vector_for_each (input, &inputs->paths)
		if (path && is_same_file(strcmp(*input, "-") == 0 ? "/dev/stdin" : *input, path))
			return fail_usage(error,
					  "%s is also an input; choose another name for the output",
					  path);
	if (path && strcmp(path, "-") != 0 && is_archive(path))
		return fail_usage(
			error, "%s is an archive; remove it, or choose another name for the output",
			path);
	if (path && strcmp(path, "-") != 0 && is_recording(path))
		return fail_usage(
			error,
			"%s is a recording; remove it, or choose another name for the output",
			path);
	if (path && strcmp(path, "-") != 0 && is_elf(path))
		return fail_usage(error,
				  "%s is a program or library; remove it, or choose another name "
				  "for the output",
				  path);
	return 0;
}

int open_output(const struct inputs *inputs, const char *path, mode_t mode, struct output *output,
		struct unspool_error *error)
{
	TRY(refuse_precious(inputs, path, error));
	TRY(output_open(output, path, mode, error));
	signals_guard_output(output);
	return 0;
}

int open_sink_output(const struct inputs *inputs, const char *path, struct sink *sink,
		     struct output *output, struct unspool_error *error)
{
	TRY(open_output(inputs, path, OUTPUT_SHARED, output, error));
	if (sink->format->binary && isatty(output->fd))
		return fail_usage(
			error, "-f %s is not for a terminal; redirect it, or name a file with -o",
			sink->format->name);
	warn_of_foreign_extension(path, sink->format->name);
	sink_direct(sink, output);
	return 0;
}

void warn_of_mixed_units(const struct profile *profile)
{
	const struct profile_event *first = profile->events.items;

	vector_for_each (event, &profile->events) {
		if (strcmp(unit_value_name(event->unit), unit_value_name(first->unit)) == 0)
			continue;
		say("warning: the folded lines of '%s' count %s, and those of '%s' %s; for one "
		    "flame graph, choose with --event",
		    first->name, unit_value_name(first->unit), event->name,
		    unit_value_name(event->unit));
		return;
	}
}
