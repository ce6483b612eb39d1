/*
 * One sorted line for each distinct run of names, outermost first, as FlameGraph reads them:
 * [[tag]event;]comm;[stop reason;]function;...;function value
 */
#include "formats/base/text.h"
#include "formats/recording/names.h"
#include "unwind/sinks/sink.h"

#include <endian.h>
#include <inttypes.h>

struct word {
	const char *text; /* escaped */
	uint32_t size;
	uint32_t number; /* in order of first appearance */
};

/* Its words are their places in sorted order, big-endian, so that memcmp orders lines. */
struct line {
	const uint32_t *words;
	uint32_t count, event;
	uint64_t value;
};

struct folder {
	const struct profile *profile;
	struct arena arena;
	struct buffer scratch;
	struct table numbers; /* address of an interned text -> its word's number + 1 */
	VECTOR(struct word) words;
	/* The word of each location, then of each thread, event and stop reason. */
	VECTOR(uint32_t) meanings;
	VECTOR(struct line) lines;
	VECTOR(size_t) ends; /* of the words in `scratch` */
	struct strings made; /* texts that the profile lacks */
	bool tags_events;
};

static bool add_meaning(struct folder *folder, const char *text)
{
	uint64_t number = text ? table_get_number(&folder->numbers, (uintptr_t)text) : 0;

	if (!number && text) {
		folder->scratch.size = 0;
		text_add_plain(&folder->scratch, *text ? text : "[unknown]", ";");
		number = folder->words.count + 1;

		struct word word = {buffer_text(&folder->scratch), (uint32_t)folder->scratch.size,
				    (uint32_t)number - 1};

		if (word.text)
			word.text = word.size == strlen(text)
					    ? text
					    : arena_text(&folder->arena, word.text, word.size);
		if (!word.text || !vector_push(&folder->words, word) ||
		    !table_put_number(&folder->numbers, (uintptr_t)text, number))
			return false;
	}
	return text && vector_push(&folder->meanings, (uint32_t)number - 1);
}

static const char *event_text(struct folder *folder, const struct profile_event *event)
{
	if (!folder->tags_events)
		return event->name;
	folder->scratch.size = 0;
	buffer_printf(&folder->scratch, EVENT_TAG "%s", event->name);
	return buffer_text(&folder->scratch)
		       ? strings_intern(&folder->made, buffer_text(&folder->scratch))
		       : NULL;
}

static bool gather_words(struct folder *folder)
{
	const struct profile *profile = folder->profile;
	bool added = true;
	char reason[32];

	vector_for_each (location, &profile->locations)
		added = added && add_meaning(folder, location->label);
	vector_for_each (thread, &profile->threads)
		added = added && add_meaning(folder, thread->comm);
	vector_for_each (event, &profile->events)
		added = added && add_meaning(folder, event_text(folder, event));
	for (int stop = 0; added && stop < UNSPOOL_STOP_COUNT; stop++) {
		snprintf(reason, sizeof(reason), "[%s]", stop_name(stop));
		added = add_meaning(folder, strings_intern(&folder->made, reason));
	}
	return added;
}

static int compare_words(const void *a, const void *b)
{
	return strcmp(((const struct word *)a)->text, ((const struct word *)b)->text);
}

static bool sort_words(struct folder *folder)
{
	const struct word *words = folder->words.items;
	uint32_t *places = arena_alloc(&folder->arena, folder->words.count * sizeof(*places));

	if (!places)
		return false;
	vector_sort(&folder->words, compare_words);
	/* Different texts can be spelled alike once they are escaped. */
	for (size_t i = 0; i < folder->words.count; i++)
		places[words[i].number] = i && compare_words(&words[i - 1], &words[i]) == 0
						  ? places[words[i - 1].number]
						  : (uint32_t)i;
	vector_for_each (meaning, &folder->meanings)
		*meaning = htobe32(places[*meaning]);
	return true;
}

static bool add_line(struct folder *folder, const struct profile_entry *entry)
{
	const struct profile *profile = folder->profile;
	const struct profile_stack *stack = &profile->stacks.items[entry->stack];
	const uint32_t *locations = folder->meanings.items,
		       *threads = locations + profile->locations.count;
	const uint32_t *events = threads + profile->threads.count,
		       *stops = events + profile->events.count;
	uint32_t *words = arena_alloc(&folder->arena, (stack->depth + 3) * sizeof(*words));
	size_t count = 0;

	if (!words)
		return false;
	if (folder->tags_events
		    ? strcmp(profile->events.items[entry->event].name, UNTAGGED_EVENT) != 0
		    : profile->events.count > 1)
		words[count++] = events[entry->event];
	words[count++] = threads[entry->thread];
	if (stack->stop != UNSPOOL_STOP_ROOT)
		words[count++] = stops[stack->stop];
	for (size_t i = stack->depth; i-- > 0;)
		words[count++] = locations[profile->frames.items[stack->first + i]];
	return vector_push(&folder->lines, (struct line){words, (uint32_t)count, entry->event,
							 profile_value(profile, entry)});
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return memcmp(a->words, b->words, MIN(a->count, b->count) * sizeof(*a->words))
		       ?: COMPARE(a->count, b->count);
}

/* Lines of different events can be spelled alike, and then nothing bounds their sum. */
static int merge_equal_lines(struct folder *folder, struct unspool_error *error)
{
	struct line *lines = folder->lines.items;
	size_t kept = 0;

	vector_for_each (line, &folder->lines) {
		if (!kept || compare_lines(&lines[kept - 1], line) != 0)
			lines[kept++] = *line;
		else if (__builtin_add_overflow(lines[kept - 1].value, line->value,
						&lines[kept - 1].value))
			return fail(error, "a folded line adds up to more than 2^64 - 1, which "
					   "cannot be held; add up fewer at once");
	}
	folder->lines.count = kept;
	return 0;
}

static int fold(struct folder *folder, const struct profile *profile, bool tags_events,
		struct unspool_error *error)
{
	folder->profile = profile;
	folder->tags_events = tags_events;
	if (!gather_words(folder) || !sort_words(folder) ||
	    !vector_reserve(&folder->lines, profile->entries.count))
		return fail_memory(error);
	vector_for_each (entry, &profile->entries)
		if (!add_line(folder, entry))
			return fail_memory(error);
	vector_sort(&folder->lines, compare_lines);
	return merge_equal_lines(folder, error);
}

static const struct word *word_at(const struct folder *folder, const struct line *line, size_t i)
{
	return &folder->words.items[be32toh(line->words[i])];
}

/* Appends a line's words and a space. `last` is the line still spelled in `scratch`, or NULL. */
static bool add_words(struct buffer *out, struct folder *folder, const struct line *line,
		      const struct line *last)
{
	size_t same = 0;

	while (last && same < MIN(line->count, last->count) &&
	       line->words[same] == last->words[same])
		same++;
	folder->ends.count = same;
	folder->scratch.size = same ? folder->ends.items[same - 1] : 0;
	for (size_t i = same; i < line->count; i++) {
		const struct word *word = word_at(folder, line, i);

		buffer_add(&folder->scratch, word->text, word->size);
		buffer_add_char(&folder->scratch, ';');
		if (!vector_push(&folder->ends, folder->scratch.size))
			return false;
	}
	if (folder->scratch.failed)
		return false;
	buffer_add(out, folder->scratch.data, folder->scratch.size - 1);
	buffer_add_char(out, ' ');
	return true;
}

static void folder_free(struct folder *folder)
{
	arena_free(&folder->arena);
	buffer_free(&folder->scratch);
	table_free(&folder->numbers);
	strings_free(&folder->made);
	free(folder->words.items);
	free(folder->meanings.items);
	free(folder->lines.items);
	free(folder->ends.items);
}

static int write_profile(struct sink *sink, const struct profile *profile,
			 struct unspool_error *error)
{
	CLEANUP(folder_free) struct folder folder = {0};

	if (!profile->entries.count)
		return 0;
	TRY(fold(&folder, profile, sink->tags_events, error));
	for (size_t i = 0; i < folder.lines.count; i++) {
		const struct line *line = &folder.lines.items[i];

		if (!add_words(&sink->out, &folder, line, i ? line - 1 : NULL))
			return fail_memory(error);
		buffer_add_decimal(&sink->out, line->value);
		buffer_add_char(&sink->out, '\n');
		TRY(sink_drain(sink, error));
	}
	return 0;
}

/* Orders line i of one folder and line k of another. A line past the end comes last. */
static int compare_across(const struct folder *left, size_t i, const struct folder *right, size_t k)
{
	if (i == left->lines.count || k == right->lines.count)
		return i == left->lines.count ? 1 : -1;

	const struct line *a = &left->lines.items[i], *b = &right->lines.items[k];
	int order = 0;

	for (size_t at = 0; !order && at < MIN(a->count, b->count); at++)
		order = compare_words(word_at(left, a, at), word_at(right, b, at));
	return order ?: COMPARE(a->count, b->count);
}

/* The sum of each event, or NULL without memory. */
static uint64_t *sum_events(const struct profile *profile)
{
	uint64_t *sums = calloc(profile->events.count + 1, sizeof(*sums));

	for (size_t i = 0; sums && i < profile->entries.count; i++)
		sums[profile->entries.items[i].event] +=
			profile_value(profile, &profile->entries.items[i]);
	return sums;
}

/* Appends value * to / from. Rounding to whole numbers would make rare stacks look new. */
static void add_scaled(struct buffer *out, uint64_t value, uint64_t from, uint64_t to)
{
	unsigned __int128 product = (unsigned __int128)MIN(value, from) * to, divisor = from ?: 1;
	unsigned hundredths = (unsigned)((product % divisor * 100 + divisor / 2) / divisor);

	buffer_printf(out, "%" PRIu64 ".%02u", (uint64_t)(product / divisor) + hundredths / 100,
		      hundredths % 100);
}

/* Lines with two values, the first scaled so that each event has the same sum in both. */
static int write_diff(struct sink *sink, const struct profile *before, const struct profile *after,
		      struct unspool_error *error)
{
	CLEANUP(folder_free) struct folder old = {0}, new = {0};

	TRY(fold(&old, before, false, error));
	TRY(fold(&new, after, false, error));

	AUTO_FREE uint64_t *old_sums = sum_events(before), *new_sums = sum_events(after);

	if (!old_sums || !new_sums)
		return fail_memory(error);
	for (size_t i = 0, k = 0; i < old.lines.count || k < new.lines.count;) {
		int order = compare_across(&old, i, &new, k);
		struct line was = order <= 0 ? old.lines.items[i++] : (struct line){0};
		struct line is = order >= 0 ? new.lines.items[k++] : (struct line){0};

		if (!add_words(&sink->out, order <= 0 ? &old : &new, order <= 0 ? &was : &is, NULL))
			return fail_memory(error);
		add_scaled(&sink->out, was.value, old_sums[was.event], new_sums[was.event]);
		buffer_printf(&sink->out, " %" PRIu64 "\n", is.value);
		TRY(sink_drain(sink, error));
	}
	return 0;
}

static int finish(struct sink *sink, const struct sums *sums, struct unspool_error *error)
{
	return sums->before ? write_diff(sink, sums->before, sums->profile, error)
			    : write_profile(sink, sums->profile, error);
}

const struct sink_format folded_format = {
	.name = "folded",
	.extensions = {".folded", ".collapsed"},
	.compares = true,
	.finish = finish,
};
