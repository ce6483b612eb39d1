/*
 * One sorted line for each distinct run of names, outermost first, as FlameGraph reads them:
 * [event;]comm;[stop reason;]function;...;function value
 */
#include "formats/base/text.h"
#include "formats/names.h"
#include "formats/out/sink.h"

#include <endian.h>

struct word {
	const char *text; /* escaped */
	uint32_t size;
	uint32_t number; /* in order of first appearance */
};

/* Its words are their places in sorted order, big-endian, so that memcmp orders lines. */
struct line {
	const uint32_t *words;
	size_t count;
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
	struct strings *strings;
	bool names_events;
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
		added = added && add_meaning(folder, event->name);
	for (int stop = 0; added && stop < UNSPOOL_STOP_COUNT; stop++) {
		snprintf(reason, sizeof(reason), "[%s]", stop_name(stop));
		added = add_meaning(folder, strings_intern(folder->strings, reason));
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
	if (folder->names_events)
		words[count++] = events[entry->event];
	words[count++] = threads[entry->thread];
	if (stack->stop != UNSPOOL_STOP_ROOT)
		words[count++] = stops[stack->stop];
	for (size_t i = stack->depth; i-- > 0;)
		words[count++] = locations[profile->frames.items[stack->first + i]];
	return vector_push(&folder->lines,
			   (struct line){words, count, profile_value(profile, entry)});
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return memcmp(a->words, b->words, MIN(a->count, b->count) * sizeof(*a->words))
		       ?: COMPARE(a->count, b->count);
}

static int write_lines(struct folder *folder, struct sink *sink, struct unspool_error *error)
{
	const struct line *end = folder->lines.items + folder->lines.count;

	vector_for_each (line, &folder->lines) {
		if (line + 1 < end && compare_lines(line, line + 1) == 0) {
			line[1].value += line->value;
			continue;
		}
		for (size_t i = 0; i < line->count; i++) {
			const struct word *word = &folder->words.items[be32toh(line->words[i])];

			buffer_add(&sink->out, word->text, word->size);
			buffer_add_char(&sink->out, i + 1 < line->count ? ';' : ' ');
		}
		buffer_add_decimal(&sink->out, line->value);
		buffer_add_char(&sink->out, '\n');
		TRY(sink_drain(sink, error));
	}
	return 0;
}

static void folder_free(struct folder *folder)
{
	arena_free(&folder->arena);
	buffer_free(&folder->scratch);
	table_free(&folder->numbers);
	free(folder->words.items);
	free(folder->meanings.items);
	free(folder->lines.items);
}

static int write_profile(struct sink *sink, struct unspool_error *error)
{
	CLEANUP(folder_free)
	struct folder folder = {.profile = &sink->profile,
				.strings = &sink->profile.strings,
				.names_events =
					sink->names_events || sink->profile.events.count > 1};

	if (!sink->profile.entries.count)
		return 0;
	if (!gather_words(&folder) || !sort_words(&folder) ||
	    !vector_reserve(&folder.lines, sink->profile.entries.count))
		return fail_memory(error);
	vector_for_each (entry, &sink->profile.entries)
		if (!add_line(&folder, entry))
			return fail_memory(error);
	vector_sort(&folder.lines, compare_lines);
	return write_lines(&folder, sink, error);
}

const struct sink_format folded_format = {
	.name = "folded", .extensions = {".folded", ".collapsed"}, .write_profile = write_profile};
