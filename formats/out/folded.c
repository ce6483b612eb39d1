/*
 * One sorted line for each distinct run of names, outermost first, as FlameGraph reads them:
 * [event;]comm;[stop reason;]function;...;function value
 */
#include "formats/base/text.h"
#include "formats/names.h"
#include "formats/out/sink.h"

struct word {
	const char *text; /* escaped */
	size_t size;
	uint32_t rank; /* in sorted order */
};

struct line {
	const struct word **words;
	size_t count;
	uint64_t value;
};

struct folder {
	const struct profile *profile;
	struct arena arena;
	struct table word_index; /* hash of the text -> word */
	struct table line_index; /* hash of the words -> index + 1 */
	const struct word **location_words;
	VECTOR(struct word *) words;
	VECTOR(struct line) lines;
	VECTOR(const struct word *) current;
	struct buffer scratch;
};

/* NULL if memory ran out. */
static const struct word *word_for(struct folder *folder, const char *text)
{
	uint64_t key = hash_text(0, text);
	struct word *word = table_get(&folder->word_index, key);

	if (word)
		return word;
	folder->scratch.size = 0;
	text_add_plain(&folder->scratch, text, ";");
	word = arena_alloc(&folder->arena, sizeof(*word));
	if (!word || !buffer_text(&folder->scratch))
		return NULL;
	word->size = folder->scratch.size;
	word->text = arena_copy(&folder->arena, folder->scratch.data, word->size + 1);
	return word->text && vector_push(&folder->words, word) &&
			       table_put(&folder->word_index, key, word)
		       ? word
		       : NULL;
}

static bool name_locations(struct folder *folder)
{
	const struct profile *profile = folder->profile;

	folder->location_words =
		arena_alloc(&folder->arena, profile->locations.count * sizeof(void *));
	for (size_t i = 0; folder->location_words && i < profile->locations.count; i++) {
		folder->location_words[i] = word_for(folder, profile->locations.items[i].label);
		if (!folder->location_words[i])
			return false;
	}
	return folder->location_words;
}

static bool push_word(struct folder *folder, const char *text)
{
	const struct word *word = word_for(folder, *text ? text : "[unknown]");

	return word && vector_push(&folder->current, word);
}

static bool spell_entry(struct folder *folder, const struct profile_entry *entry)
{
	const struct profile *profile = folder->profile;
	const struct profile_stack *stack = &profile->stacks.items[entry->stack];
	char reason[32];

	folder->current.count = 0;
	if (profile->events.count > 1 &&
	    !push_word(folder, profile->events.items[entry->event].name))
		return false;
	if (!push_word(folder, profile->threads.items[entry->thread].comm))
		return false;
	if (stack->stop != UNSPOOL_STOP_ROOT) {
		snprintf(reason, sizeof(reason), "[%s]", stop_name(stack->stop));
		if (!push_word(folder, reason))
			return false;
	}
	if (!vector_reserve(&folder->current, folder->current.count + stack->depth))
		return false;
	for (size_t i = stack->depth; i-- > 0;)
		folder->current.items[folder->current.count++] =
			folder->location_words[profile->frames.items[stack->first + i]];
	return true;
}

static bool add_entry(struct folder *folder, const struct profile_entry *entry)
{
	if (!spell_entry(folder, entry))
		return false;

	size_t size = folder->current.count * sizeof(void *);
	uint64_t key = hash_bytes(0, folder->current.items, size);
	uint64_t number = table_get_number(&folder->line_index, key);

	if (!number) {
		struct line line = {arena_copy(&folder->arena, folder->current.items, size),
				    folder->current.count, 0};

		number = folder->lines.count + 1;
		if (!line.words || !vector_push(&folder->lines, line) ||
		    !table_put_number(&folder->line_index, key, number))
			return false;
	}
	folder->lines.items[number - 1].value += profile_value(folder->profile, entry);
	return true;
}

static int compare_words(const void *a, const void *b)
{
	return strcmp((*(struct word *const *)a)->text, (*(struct word *const *)b)->text);
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	for (size_t i = 0; i < a->count && i < b->count; i++)
		if (a->words[i] != b->words[i])
			return COMPARE(a->words[i]->rank, b->words[i]->rank);
	return COMPARE(a->count, b->count);
}

static void folder_free(struct folder *folder)
{
	arena_free(&folder->arena);
	table_free(&folder->word_index);
	table_free(&folder->line_index);
	free(folder->words.items);
	free(folder->lines.items);
	free(folder->current.items);
	buffer_free(&folder->scratch);
}

static int write_profile(struct sink *sink, struct unspool_error *error)
{
	CLEANUP(folder_free) struct folder folder = {.profile = &sink->profile};

	if (!name_locations(&folder))
		return fail_memory(error);
	vector_for_each (entry, &sink->profile.entries)
		if (!add_entry(&folder, entry))
			return fail_memory(error);
	vector_sort(&folder.words, compare_words);
	for (size_t i = 0; i < folder.words.count; i++)
		folder.words.items[i]->rank = (uint32_t)i;
	vector_sort(&folder.lines, compare_lines);
	vector_for_each (line, &folder.lines) {
		for (size_t i = 0; i < line->count; i++) {
			buffer_add(&sink->out, line->words[i]->text, line->words[i]->size);
			buffer_add_char(&sink->out, i + 1 < line->count ? ';' : ' ');
		}
		buffer_add_decimal(&sink->out, line->value);
		buffer_add_char(&sink->out, '\n');
		TRY(sink_drain(sink, error));
	}
	return 0;
}

const struct sink_format folded_format = {
	.name = "folded", .extensions = {".folded", ".collapsed"}, .write_profile = write_profile};
