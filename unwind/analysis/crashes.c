#include "unwind/analysis/crashes.h"

#include "formats/recording/names.h"
#include "formats/recording/sample.h"
#include "formats/recording/signals.h"
#include "unwind/analysis/matching.h"
#include "unwind/profile/owner.h"
#include "unwind/unspool.h"

#include <signal.h>

/* A stack has overflowed if it is this deep, and some functions keep coming back at its tip. */
#define OVERFLOW_DEPTH 500
#define OVERFLOW_WINDOW 400
#define OVERFLOW_TURNS 8

static bool is_crash(const struct unspool_sample *sample)
{
	return sample->signal > 0 && sample->signal <= 64 && CORE_SIGNALS & BIT(sample->signal - 1);
}

/* An inlined call's name may lack the parameters and the result that its symbol would have. */
static void add_bare_name(struct buffer *out, const char *name)
{
	static const char anonymous[] = "(anonymous namespace)";
	size_t start = out->size, depth = 0;

	for (const char *at = name; *at; at++) {
		size_t whole = starts_with(at, anonymous)      ? strlen(anonymous)
			       : starts_with(at, "operator()") ? strlen("operator()")
			       : starts_with(at, "operator")   ? strcspn(at, "(")
			       : starts_with(at, ".(")	       ? strcspn(at, ")") + 1
			       : at == name && *at == '<'      ? strlen(at)
							       : 0;

		whole = MIN(whole, strlen(at));
		if (whole && !depth) {
			buffer_add(out, at, whole);
			at += whole - 1;
		} else if (*at == '<' || *at == '(') {
			depth++;
		} else if (*at == '>' || *at == ')') {
			depth -= depth > 0;
		} else if (*at == ' ' && !depth && at > name && at[-1] == ')') {
			at += strcspn(at, ":") - 1; /* qualifiers */
		} else if (*at == ' ' && !depth) {
			out->size = start;
		} else if (!depth) {
			buffer_add_char(out, *at);
		}
	}
}

/* NULL if memory ran out. */
static const char *name_of(const struct unspool_frame *frame, struct buffer *name)
{
	CLEANUP(buffer_free) struct buffer compiled = {0};

	name->size = 0;
	if (!frame->function || frame->jit || frame->runtime) {
		frame_add_label(name, frame);
		return buffer_text(name);
	}
	add_compiled_name(&compiled, frame->function);
	add_bare_name(name, buffer_text(&compiled) ?: "");
	return compiled.failed ? NULL : buffer_text(name);
}

/* Whether the system's frames have names depends on the workstation, and on the processor. */
static bool is_plumbing(const struct unspool_frame *frame, const char *name)
{
	if (frame->runtime)
		return false;
	return frame->method == UNSPOOL_METHOD_KERNEL || frame->machinery ||
	       code_owner(name, frame->map ? frame->map->path : "", FOR_SIGNATURE) != OWNER_PROGRAM;
}

/* A handler that ends the program is not the cause, unless it has a fault of its own. */
static size_t first_of_cause(const struct unspool_stack *stack)
{
	const bool is_fault = signal_cause(stack->sample).has_fault_address;

	for (size_t i = 0; i < stack->frame_count && !is_fault; i++) {
		const struct unspool_frame *frame = &stack->frames[i];

		if (frame->function && strstr(frame->function, "assert"))
			break;
		if (frame->method == UNSPOOL_METHOD_SIGNAL)
			return i;
	}
	return 0;
}

struct names {
	struct strings *strings;
	const char *items[OVERFLOW_WINDOW];
	size_t count;
};

static bool list_names(const struct unspool_stack *stack, size_t first, size_t limit,
		       bool keeps_plumbing, struct names *names, struct crash *crash)
{
	CLEANUP(buffer_free) struct buffer scratch = {0};

	for (size_t i = first; i < stack->frame_count && names->count < limit; i++) {
		const struct unspool_frame *frame = &stack->frames[i];
		const char *name = name_of(frame, &scratch);

		if (!name)
			return false;
		if (keeps_plumbing ? frame->method == UNSPOOL_METHOD_KERNEL
				   : is_plumbing(frame, name))
			continue;
		if (!crash->build.size && frame->map)
			crash->build = frame->map->id;
		name = strings_intern(names->strings, name);
		if (!name)
			return false;
		names->items[names->count++] = name;
	}
	return true;
}

/* Where in its cycle a recursion runs out of stack is chance, so those names are sorted. */
static bool keep_recursion(struct names *names)
{
	const char *sorted[OVERFLOW_WINDOW];
	size_t count = names->count, kept = 0;

	if (count < OVERFLOW_WINDOW)
		return false;
	qsort(memcpy(sorted, names->items, sizeof(sorted)), count, sizeof(*sorted), compare_texts);
	for (size_t i = 0; i + OVERFLOW_TURNS <= count; i++)
		if (!strcmp(sorted[i], sorted[i + OVERFLOW_TURNS - 1]))
			names->items[kept++] = sorted[i];
	names->count = kept ?: count;
	return kept;
}

static bool sign(struct crash *crash, const struct unspool_stack *stack, struct strings *strings)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct names names = {.strings = strings};
	size_t first = first_of_cause(stack), shown = 0;
	int signal = stack->sample->signal;
	const char *last = "";

	if (!list_names(stack, first, OVERFLOW_WINDOW, false, &names, crash) ||
	    (!names.count && !list_names(stack, first, CRASH_NAMES, true, &names, crash)))
		return false;

	bool overflowed = stack->frame_count >= OVERFLOW_DEPTH && (signal == SIGSEGV || first) &&
			  keep_recursion(&names);

	buffer_add_text(&text, signal_name(signal).text);
	for (size_t i = 0; i < names.count && shown < CRASH_NAMES; i++) {
		if (!strcmp(names.items[i], last))
			continue;
		last = names.items[i];
		buffer_add_text(&text, shown++	    ? (overflowed ? ", " : " < ")
				       : overflowed ? " in the recursion of "
						    : " in ");
		buffer_add_text(&text, last);
		crash->frames[shown - 1] = last;
	}
	crash->signature = buffer_text(&text) ? strings_intern(strings, buffer_text(&text)) : NULL;
	return crash->signature;
}

int crashes_add(struct crashes *crashes, const char *input, const struct unspool_stack *stack,
		struct unspool_error *error)
{
	const struct unspool_sample *sample = stack->sample;

	if (!is_crash(sample))
		return 0;

	uint64_t place = table_get_number(&crashes->latest, sample->pid);
	struct crash *earlier = place && crashes->list.items[place - 1].input == input
					? &crashes->list.items[place - 1]
					: NULL;

	/* Several threads can fault at once. */
	if (earlier && earlier->is_fatal && sample->time_ns - earlier->time_ns < NS_PER_SECOND)
		return 0;

	struct unspool_stack named = *stack;
	const int count = unspool_frames(stack, 0, stack->step_count, &named.frames, error);

	TRY(count);
	named.frame_count = (size_t)count;

	struct crash crash = {.input = input,
			      .time_ns = sample->time_ns,
			      .sample = stack->index,
			      .signal = sample->signal,
			      .is_whole = stack->stop == UNSPOOL_STOP_ROOT,
			      .is_fatal = event_traits(sample->kind)->is_fatal};

	TRY_ALLOC(sign(&crash, &named, &crashes->strings), error);
	if (earlier && !earlier->is_fatal)
		*earlier = crash;
	else if (!vector_push(&crashes->list, crash) ||
		 !table_put_number(&crashes->latest, sample->pid, crashes->list.count))
		return fail_memory(error);
	return 0;
}

static int compare_crashes(const void *left, const void *right)
{
	const struct crash *a = left, *b = right;

	return strcmp(a->signature, b->signature) ?: strcmp(a->input, b->input) ?: COMPARE(a->sample, b->sample);
}

static int compare_groups(const void *left, const void *right)
{
	const struct crash_group *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: compare_crashes(a->crashes, b->crashes);
}

int crashes_group(struct crashes *crashes, struct unspool_error *error)
{
	vector_sort(&crashes->list, compare_crashes);
	vector_for_each (crash, &crashes->list) {
		if (crash > crashes->list.items && !strcmp(crash->signature, crash[-1].signature))
			crashes->groups.items[crashes->groups.count - 1].count++;
		else if (!vector_push(&crashes->groups, (struct crash_group){crash, 1}))
			return fail_memory(error);
	}
	vector_sort(&crashes->groups, compare_groups);
	return 0;
}

void crashes_free(struct crashes *crashes)
{
	free(crashes->list.items);
	free(crashes->groups.items);
	table_free(&crashes->latest);
	strings_free(&crashes->strings);
}
