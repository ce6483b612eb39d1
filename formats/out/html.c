/* Fills page/page.html with its style, its scripts and the JSON that page/model.js describes. */
#include "formats/out/html.h"

#include "formats/base/text.h"
#include "formats/recording/names.h"

#define PLACEHOLDER "<!-- style, data and scripts -->"

#define FILE_BYTES(name) ".incbin \"formats/out/page/" name "\"\n"
#define EMBED(symbol, bytes) \
	__asm__(".pushsection .rodata\n" #symbol ":\n" bytes ".byte 0\n.popsection")

EMBED(page_markup, FILE_BYTES("page.html"));
EMBED(page_style, FILE_BYTES("page.css"));
EMBED(page_script, FILE_BYTES("model.js") FILE_BYTES("tree.js") FILE_BYTES("words.js")
			   FILE_BYTES("graph.js") FILE_BYTES("strip.js") FILE_BYTES("main.js"));

__attribute__((visibility("hidden"))) extern const char page_markup[], page_style[], page_script[];

/* Every value is written with a comma after it, which end_list takes back from the last. */

static void add_number(struct buffer *out, uint64_t value)
{
	buffer_add_decimal(out, value);
	buffer_add_char(out, ',');
}

static void add_string(struct buffer *out, const char *text)
{
	text_add_json(out, text);
	buffer_add_char(out, ',');
}

static void end_list(struct buffer *out, const char *closing)
{
	if (out->size && out->data[out->size - 1] == ',')
		out->size--;
	buffer_add_text(out, closing);
}

static void add_stops(struct buffer *out)
{
	buffer_add_text(out, "\"stops\":[");
	for (enum unspool_stop stop = 0; stop < UNSPOOL_STOP_COUNT; stop++) {
		buffer_add_char(out, '[');
		add_string(out, stop_name(stop));
		add_string(out, stop_explanation(stop) ?: "");
		end_list(out, "],");
	}
	end_list(out, "],");
}

static void add_names(struct buffer *out, const struct profile *profile)
{
	buffer_add_text(out, "\"modules\":[");
	vector_for_each (module, &profile->modules)
		add_string(out, module->path);
	end_list(out, "],\"threads\":[");
	vector_for_each (thread, &profile->threads) {
		buffer_add_char(out, '[');
		add_string(out, thread->comm);
		add_number(out, thread->pid);
		add_number(out, thread->tid);
		end_list(out, "],");
	}
	end_list(out, "],\"events\":[");
	vector_for_each (event, &profile->events) {
		buffer_add_char(out, '[');
		add_string(out, event->name);
		add_string(out, event->unit == UNSPOOL_UNIT_BLOCKED_NS ? "us" : "samples");
		end_list(out, "],");
	}
	end_list(out, "],");
}

/* An index into KINDS of model.js. */
static unsigned kind_of(const struct profile_location *location)
{
	if (location->kernel)
		return 3;
	return location->jit ? 2 : location->inlined;
}

/* Lists an interned string unless it is NULL or has a number already. */
static void add_new_string(struct buffer *out, struct table *numbers, const char *text)
{
	if (!text || table_get_number(numbers, (uintptr_t)text))
		return;
	add_string(out, text);
	if (!table_put_number(numbers, (uintptr_t)text, numbers->count + 1))
		out->failed = true;
}

static int write_locations(struct sink *sink, const struct profile *profile,
			   struct unspool_error *error)
{
	CLEANUP(table_free) struct table numbers = {0};
	struct buffer *out = &sink->out;

	buffer_add_text(out, "\"strings\":[\"\",");
	vector_for_each (location, &profile->locations) {
		add_new_string(out, &numbers, location->label);
		add_new_string(out, &numbers, location->file);
	}
	end_list(out, "],\"locations\":[");
	vector_for_each (location, &profile->locations) {
		TRY(sink_drain(sink, error));
		add_number(out, table_get_number(&numbers, (uintptr_t)location->label));
		add_number(out, kind_of(location));
		add_number(out, location->module);
		add_number(out, table_get_number(&numbers, (uintptr_t)location->file));
		add_number(out, location->line);
	}
	end_list(out, "],");
	return 0;
}

static uint32_t from_root(const struct profile *profile, const struct profile_stack *stack,
			  uint32_t depth)
{
	return profile->frames.items[stack->first + stack->depth - 1 - depth];
}

static int write_stacks(struct sink *sink, const struct profile *profile,
			struct unspool_error *error)
{
	struct profile_stack previous = {0};

	buffer_add_text(&sink->out, "\"stacks\":[");
	vector_for_each (stack, &profile->stacks) {
		uint32_t shared = 0;

		while (shared < MIN(stack->depth, previous.depth) &&
		       from_root(profile, stack, shared) == from_root(profile, &previous, shared))
			shared++;
		TRY(sink_drain(sink, error));
		add_number(&sink->out, stack->stop);
		add_number(&sink->out, shared);
		add_number(&sink->out, stack->depth - shared);
		for (uint32_t depth = shared; depth < stack->depth; depth++)
			add_number(&sink->out, from_root(profile, stack, depth));
		previous = *stack;
	}
	end_list(&sink->out, "],");
	return 0;
}

static int write_values(struct sink *sink, const struct profile *profile,
			const struct timeline *timeline, struct unspool_error *error)
{
	struct buffer *out = &sink->out;

	buffer_add_text(out, "\"entries\":[");
	vector_for_each (entry, &profile->entries) {
		TRY(sink_drain(sink, error));
		add_number(out, entry->stack);
		add_number(out, entry->thread);
		add_number(out, entry->event);
		add_number(out, profile_value(profile, entry));
	}
	end_list(out, "],\"bucketNs\":");
	add_number(out, timeline_bucket_ns(timeline));
	buffer_add_text(out, "\"slices\":[");
	vector_for_each (slice, &timeline->slices) {
		TRY(sink_drain(sink, error));
		add_number(out, slice->entry);
		add_number(out, slice->bucket - timeline->first);
		add_number(out, slice->value);
	}
	end_list(out, "]");
	return 0;
}

static int write_page(struct sink *sink, const struct profile *const *profiles, size_t count,
		      const struct timeline *timeline, struct unspool_error *error)
{
	const char *placeholder = strstr(page_markup, PLACEHOLDER);
	struct buffer *out = &sink->out;

	buffer_add(out, page_markup, placeholder - page_markup);
	buffer_printf(out, "<style>\n%s</style>\n", page_style);
	buffer_add_text(out, "<script type=\"application/json\" id=\"data\">{");
	add_stops(out);
	buffer_add_text(out, "\"profiles\":[");
	for (size_t i = 0; i < count; i++) {
		buffer_add_char(out, '{');
		add_names(out, profiles[i]);
		TRY(write_locations(sink, profiles[i], error));
		TRY(write_stacks(sink, profiles[i], error));
		TRY(write_values(sink, profiles[i], timeline, error));
		buffer_add_text(out, "},");
	}
	end_list(out, "]}</script>\n");
	buffer_printf(out, "<script type=\"module\">\n%s</script>", page_script);
	buffer_add_text(out, placeholder + strlen(PLACEHOLDER));
	return sink_flush(sink, error);
}

int html_write_diff(struct sink *sink, const struct profile *before, const struct profile *after,
		    struct unspool_error *error)
{
	const struct profile *profiles[] = {before, after};

	return write_page(sink, profiles, ARRAY_SIZE(profiles), &(struct timeline){0}, error);
}

static int write_profile(struct sink *sink, struct unspool_error *error)
{
	const struct profile *profile = &sink->profile;

	return write_page(sink, &profile, 1, &sink->timeline, error);
}

const struct sink_format html_format = {
	.name = "html",
	.extensions = {".html", ".htm"},
	.shows_lines = true,
	.shows_threads = true,
	.shows_times = true,
	.write_profile = write_profile,
};
