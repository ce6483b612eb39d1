/* One JSON object for each sample. */
#include "formats/base/text.h"
#include "formats/out/sink.h"
#include "formats/recording/event.h"
#include "formats/recording/names.h"

/* `name` is the field's name with all punctuation around it. */
static void add_string_field(struct buffer *out, const char *name, const char *value)
{
	if (value && *value) {
		buffer_add_text(out, name);
		text_add_json(out, value);
	}
}

static void add_number_field(struct buffer *out, const char *name, uint64_t value)
{
	buffer_add_text(out, name);
	buffer_add_decimal(out, value);
}

static void add_hex_field(struct buffer *out, const char *name, uint64_t value)
{
	buffer_add_text(out, name);
	buffer_add_text(out, "\"0x");
	buffer_add_hex(out, value);
	buffer_add_char(out, '"');
}

static void render_frame(struct buffer *out, const struct unspool_frame *frame)
{
	add_string_field(out, ",\"module\":", frame->map ? frame->map->path : NULL);
	if (frame->has_address)
		add_hex_field(out, ",\"address\":", frame->address);
	add_string_field(out, ",\"function\":", frame->function);
	add_string_field(out, ",\"file\":", frame->file);
	if (frame->line)
		add_number_field(out, ",\"line\":", frame->line);
	if (frame->inlined)
		buffer_add_text(out, ",\"inlined\":true");
	if (frame->jit)
		buffer_add_text(out, ",\"jit\":true");
}

static void add_arguments(struct buffer *out, const struct unspool_sample *sample, size_t wanted)
{
	size_t count = MIN(wanted, sample->arguments.count);

	for (size_t i = 0; i < count; i++)
		add_hex_field(out, i ? "," : ",\"args\":[", word_at(sample->arguments, i));
	buffer_add_text(out, count ? "]" : "");
	for (size_t i = 0; i < sample->string_count; i++) {
		add_number_field(out, i ? ",\"" : ",\"strings\":{\"", sample->strings[i].argument);
		buffer_add_text(out, "\":");
		text_add_json(out, sample->strings[i].text);
	}
	buffer_add_text(out, sample->string_count ? "}" : "");
}

static void write_stack(struct sink *sink, const struct unspool_stack *stack)
{
	const struct unspool_sample *sample = stack->sample;
	struct buffer *out = &sink->out;

	buffer_add_char(out, '{');
	if (sample->time_ns) {
		add_number_field(out, "\"time_ns\":", sample->time_ns);
		buffer_add_char(out, ',');
	}
	add_number_field(out, "\"pid\":", sample->pid);
	add_number_field(out, ",\"tid\":", sample->tid);
	add_string_field(out, ",\"comm\":", stack->comm);
	add_string_field(out, ",\"event\":", sample->event);
	add_number_field(out, ",\"weight\":", sample->weight);
	if (sample->signal) {
		buffer_add_text(out, ",\"signal\":\"");
		signal_add_name(out, sample->signal);
		buffer_add_char(out, '"');
	}
	add_string_field(out, ",\"stop\":", stop_name(stack->stop));
	add_arguments(out, sample, sink->argument_count);
	buffer_add_text(out, ",\"frames\":[");
	for (size_t i = 0; i < stack->frame_count; i++) {
		const struct unspool_frame *frame = &stack->frames[i];

		add_hex_field(out, i ? ",{\"pc\":" : "{\"pc\":", frame->pc);
		sink_add_rendered(sink, frame, render_frame);
		buffer_add_text(out, ",\"method\":\"");
		buffer_add_text(out, method_name(frame->method));
		buffer_add_text(out, "\"}");
	}
	buffer_add_text(out, "]}\n");
}

const struct sink_format jsonl_format = {.name = "jsonl",
					 .extensions = {".jsonl", ".ndjson", ".json"},
					 .shows_lines = true,
					 .write_stack = write_stack};
