#include "unwind/profile/folded_reader.h"

#include "formats/base/file.h"
#include "formats/base/text.h"
#include "formats/recording/names.h"
#include "formats/recording/units.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

/* Takes the count off the end of a line. If it is too large, errno is ERANGE. */
static bool take_count(char *line, uint64_t *count)
{
	char *digits = line + strlen(line), *end;

	while (digits > line && isdigit((unsigned char)digits[-1]))
		digits--;
	errno = 0;
	*count = strtoull(digits, &end, 10);
	if (end == digits || errno || digits - line < 2 || !isblank((unsigned char)digits[-1]))
		return false;
	*digits = 0;
	text_trim_end(line);
	return true;
}

/* Takes a leading "[reason]" off the names. */
static enum unspool_stop take_stop(char **names)
{
	size_t size = *names ? strcspn(*names, ";") : 0;

	for (int stop = UNSPOOL_STOP_ROOT + 1;
	     size > 2 && **names == '[' && stop < UNSPOOL_STOP_COUNT; stop++) {
		if (strlen(stop_name(stop)) == size - 2 &&
		    starts_with(*names + 1, stop_name(stop)) && (*names)[size - 1] == ']') {
			strsep(names, ";");
			return stop;
		}
	}
	return UNSPOOL_STOP_ROOT;
}

/* Where lines are of several events, `unwind' starts each with the name of its own. */
static bool starts_with_event(const char *names, const profile_events *events)
{
	for (size_t i = 0; events && events->count > 1 && i < events->count; i++)
		if (starts_with(names, events->items[i].name) &&
		    names[strlen(events->items[i].name)] == ';')
			return true;
	return false;
}

/* As strsep, and gives a name back the semicolons that it had. */
static const char *take_name(char **names)
{
	static const char escape[] = "\\x3b";
	char *name = strsep(names, ";"), *to = name;

	for (const char *from = name; from && *from; to++) {
		const bool is_escape = *from == '\\' && starts_with(from, escape);

		*to = is_escape ? ';' : *from;
		from += is_escape ? strlen(escape) : 1;
	}
	if (to)
		*to = 0;
	return name && !*name ? "[unknown]" : name;
}

static int add_line(struct profile *profile, const profile_events *events, char *names,
		    uint64_t count, struct unspool_error *error)
{
	struct unspool_sample sample = {.event = UNTAGGED_EVENT};

	if (starts_with(names, EVENT_TAG) && strchr(names, ';'))
		sample.event = take_name(&names) + strlen(EVENT_TAG);
	else if (starts_with_event(names, events))
		sample.event = take_name(&names);
	sample.kind = event_kind_infer(sample.event, 0);
	sample.unit = event_traits(sample.kind)->unit;

	struct unspool_stack stack = {.sample = &sample, .comm = take_name(&names)};
	int node = call_tree_start(&profile->tree) ? CALL_TREE_ROOT : fail_memory(error);

	stack.stop = take_stop(&names);
	for (const char *name; node >= 0 && (name = take_name(&names));) {
		const struct unspool_frame frame = {.function = name, .key = hash_text(0, name)};
		const int location = profile_locate(profile, &frame, error);

		TRY(location);
		node = call_tree_child(&profile->tree, (uint32_t)node, (uint32_t)location, error);
	}
	TRY(node);
	if (!sample.unit)
		return profile_add(profile, (uint32_t)node, &stack, count, count, error);

	/* Such a stack doesn't tell of how many samples it is, and counts as one. */
	const int entry =
		profile_add(profile, (uint32_t)node, &stack, 0,
			    (profile_weight)count * unit_weight_per_value(sample.unit), error);

	TRY(entry);
	return profile_add(profile, (uint32_t)node, &stack, !profile->entries.items[entry].samples,
			   0, error);
}

static int read_line(struct profile *profile, const profile_events *events, char *line,
		     struct unspool_error *error)
{
	uint64_t count;

	if (take_count(line, &count))
		return add_line(profile, events, line, count, error);
	if (errno == ERANGE)
		return fail(error, "not a folded stack: its count is more than 2^64 - 1");
	return fail(error, "not a folded stack, such as \"app;main;work 12\"; give what `unspool "
			   "batch' or -f folded wrote");
}

static int name_line(struct unspool_error *error, const char *name, size_t number)
{
	char place[sizeof(error->message)];

	snprintf(place, sizeof(place), "%s:%zu", name, number);
	return error_prefix(error, place);
}

static int read_lines(struct profile *profile, const profile_events *events, char *text,
		      const char *name, struct unspool_error *error)
{
	size_t number = 0;

	text = text_skip_byte_order_mark(text);

	const char *line_end = strchr(text, '\n') ? "\n" : "\r";

	for (char *line; (line = strsep(&text, line_end));) {
		number++;
		line += strspn(line, " \t");
		text_trim_end(line);
		/* A thread's name may start like a comment, but frames follow it. */
		if (!*line || (*line == '#' && !strchr(line, ';')))
			continue;
		if (read_line(profile, events, line, error) < 0)
			return name_line(error, name, number);
	}
	return 0;
}

int folded_read_text(const char *path, struct buffer *text, struct unspool_error *error)
{
	AUTO_CLOSE int fd =
		strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? fail_errno(error, "cannot read %s", path)
		      : file_read_all(fd, path, FOLDED_FILE_LIMIT, text, error);
}

int folded_read_file(struct profile *profile, const profile_events *events, const char *path,
		     struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};

	TRY(folded_read_text(path, &text, error));
	TRY_ALLOC(buffer_text(&text), error);
	if (strlen(buffer_text(&text)) != text.size)
		return fail(
			error,
			"%s is not folded stacks in UTF-8; save UTF-16 as UTF-8, unpack what is "
			"compressed, and give recordings to `unspool unwind'",
			path);
	return read_lines(profile, events, buffer_text(&text), path, error);
}
