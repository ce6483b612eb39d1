/*
 * What `perf script -F +pid` prints. The format has no quoting and viewers pick it apart with
 * regular expressions, so whatever in a name they would take for structure is disguised.
 */
#include "formats/base/text.h"
#include "formats/recording/maps.h"
#include "formats/recording/names.h"
#include "unwind/sinks/rendered.h"

#include <ctype.h>
#include <inttypes.h>

/* Escapes the first character if it is one of `first`, and returns the rest of the text. */
static const char *escape_start(struct buffer *out, const char *text, const char *first)
{
	if (!*text || !strchr(first, *text))
		return text;
	buffer_printf(out, "\\x%02x", *text);
	return text + 1;
}

static void add_comm(struct buffer *out, const char *comm)
{
	size_t start = out->size;

	/* These would begin a frame, a comment and a JSON profile. */
	text_add_plain(out, escape_start(out, comm, " #{"), ";");
	/* The first number that follows a space is taken for the thread's ID. */
	for (size_t i = start; i + 1 < out->size; i++)
		if (out->data[i] == ' ' && isdigit(out->data[i + 1]))
			out->data[i] = '_';
	/* Viewers want a name of at least two characters. */
	if (out->size - start < 2 || (uint8_t)*comm >= 0x80)
		buffer_add_char(out, ' ');
}

static void write_heading(struct buffer *out, const struct unspool_stack *stack)
{
	const struct unspool_sample *sample = stack->sample;

	if (stack->comm && *stack->comm)
		add_comm(out, stack->comm);
	else
		buffer_printf(out, ":%" PRIu32, sample->tid);
	buffer_printf(out, " %5" PRIu32 "/%-5" PRIu32 " %5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " ",
		      sample->pid, sample->tid, sample->time_ns / NS_PER_SECOND,
		      sample->time_ns % NS_PER_SECOND / 1000, sample->weight);
	text_add_plain(out, sample->event && *sample->event ? sample->event : "unknown", " ");
	buffer_add_text(out, ": \n");
}

static void add_address(struct buffer *out, uint64_t address)
{
	buffer_add_char(out, '\t');
	buffer_add(out, "                ", (size_t)__builtin_clzll(address | 1) / 4);
	buffer_add_hex(out, address);
	buffer_add_char(out, ' ');
}

static void render_function(struct buffer *out, const struct unspool_frame *frame)
{
	static const char anonymous[] = "(anonymous namespace)";
	CLEANUP(buffer_free) struct buffer label = {0};

	if (frame->function || frame->has_address)
		frame_add_label(&label, frame);

	const char *name = buffer_text(&label);

	out->failed |= !name;
	if (!name || !*name) {
		buffer_add_text(out, "[unknown]");
		return;
	}
	/* Viewers drop a frame that starts with a parenthesis. This spelling is GCC's. */
	if (strncmp(name, anonymous, strlen(anonymous)) == 0) {
		buffer_add_text(out, "{anonymous}");
		name += strlen(anonymous);
	}
	/* FlameGraph splits a frame at "->", which is how JIT agents write inlined calls. */
	text_add_plain(out, escape_start(out, name, " ("),
		       !frame->jit && strstr(name, "->") ? "-" : "");
	buffer_add_text(out, "+0x");
	buffer_add_hex(out, frame->function_offset);
}

static bool is_in_file(const struct unspool_frame *frame)
{
	return frame->map && !frame->jit && !maps_is_anonymous(frame->map->path);
}

static void render_frame(struct buffer *out, const struct unspool_frame *frame)
{
	render_function(out, frame);
	buffer_add_text(out, " (");
	if (frame->inlined)
		buffer_add_text(out, "inlined");
	else if (frame->method == UNSPOOL_METHOD_KERNEL)
		buffer_add_text(out, "[kernel.kallsyms]");
	else
		text_add_plain(out, is_in_file(frame) ? frame->map->path : "[unknown]", " ");
	buffer_add_text(out, ")\n");
}

static void write_frame(struct sink *sink, const struct unspool_frame *frame, uint32_t pid)
{
	add_address(&sink->out, is_in_file(frame) ? frame->pc - frame->map->start +
							    frame->map->offset % MAPS_WHOLE_IMAGE
						  : frame->pc);
	if (frame->jit) {
		/* Viewers know generated code by this path. */
		rendered_add(sink, frame, render_function);
		buffer_printf(&sink->out, " (/tmp/perf-%" PRIu32 ".map)\n", pid);
	} else {
		rendered_add(sink, frame, render_frame);
	}
}

static void write_stack(struct sink *sink, const struct unspool_stack *stack)
{
	write_heading(&sink->out, stack);
	for (size_t i = 0; i < stack->frame_count; i++)
		write_frame(sink, &stack->frames[i], stack->sample->pid);
	if (stack->stop != UNSPOOL_STOP_ROOT) {
		add_address(&sink->out, UINT64_MAX);
		buffer_printf(&sink->out, "[%s] ([unknown])\n", stop_name(stack->stop));
	}
	buffer_add_char(&sink->out, '\n');
}

const struct sink_format perf_script_format = {
	.name = "perf-script",
	.extensions = {".perf"},
	.begin = rendered_begin,
	.add = write_stack,
	.release = rendered_release,
};
