#include "unwind/cli/console/summary.h"

#include "formats/base/common.h"
#include "formats/base/id.h"
#include "formats/recording/names.h"
#include "unwind/cli/console/terminal.h"

#include <inttypes.h>
#include <stdio.h>

#define RECORDER_LIMIT MIB
/* A copy starts at the red zone, and is made in blocks. */
#define RECORDER_SLACK (8 * KIB)
#define PERF_LIMIT 65528
/* The kernel shortens the copy to fit the registers and its own frames into a record of 64 KiB. */
#define PERF_SLACK 1536

/* Spans that lie further apart than any copy reaches are of different stacks, as in Go. */
uint64_t copy_length(const struct unspool_sample *sample)
{
	const struct unspool_span *spans = sample->spans;
	uint64_t longest = 0;

	for (size_t first = 0, i = 0; i < sample->span_count; i++) {
		if (spans[i].address - spans[first].address > RECORDER_LIMIT + RECORDER_SLACK)
			first = i;
		longest = MAX(longest, spans[i].address - spans[first].address + spans[i].size);
	}
	return longest;
}

/* The explanation of stack_cut. */
static const char *cut_advice(const struct unspool_summary *summary, uint64_t longest)
{
	bool by_bpf = strcasestr(summary->recorder ?: "", "bpf");

	if (longest >= RECORDER_LIMIT - RECORDER_SLACK)
		return "the stack was longer than the copy, which is at its maximum of 1 MiB";
	if (by_bpf)
		return "the stack was longer than the copy; --stack-size can be up to 1M";
	if (longest >= PERF_LIMIT - PERF_SLACK && longest <= PERF_LIMIT)
		return "the stack was longer than the copy, which is at the maximum for perf "
		       "events; "
		       "unspool-record copies up to 1 MiB with BPF";
	if (strcmp(summary->format, "perf.data") == 0)
		return "the stack was longer than the copy; record with a larger stack size, up to "
		       "--call-graph dwarf,65528";
	return stop_explanation(UNSPOOL_STOP_STACK_CUT);
}

void summary_print_warnings(const struct unspool_summary *summary)
{
	for (size_t i = 0; i < summary->warning_count; i++)
		say("warning: %s: %s", summary->name, summary->warnings[i]);
}

static void print_stops(const struct unspool_summary *summary, uint64_t longest_cut)
{
	uint64_t unwound = summary->samples - summary->passed_over;
	uint64_t user = unwound - summary->stops[UNSPOOL_STOP_NO_USER_STACK];
	uint64_t whole = summary->stops[UNSPOOL_STOP_ROOT];
	/* Rounded down, so that 100.0% means all. */
	uint64_t tenths = user ? whole * 1000 / user : 0;
	char count[80];

	if (summary->passed_over)
		snprintf(count, sizeof(count), "%" PRIu64 " of %" PRIu64 " sample%s unwound",
			 unwound, summary->samples, plural(summary->samples));
	else
		snprintf(count, sizeof(count), "%" PRIu64 " sample%s", unwound, plural(unwound));
	if (user)
		say("%s: %s; %" PRIu64 " of %" PRIu64 " user %s whole (%" PRIu64 ".%" PRIu64 "%%)",
		    summary->name, count, whole, user, one_or_many(user, "stack is", "stacks are"),
		    tenths / 10, tenths % 10);
	else if (unwound || !summary->samples)
		say("%s: %s, %s a user stack", summary->name, count,
		    one_or_many(unwound, "without", "none with"));
	else
		say("%s: %s", summary->name, count);
	for (int stop = UNSPOOL_STOP_ROOT + 1; stop < UNSPOOL_STOP_COUNT; stop++)
		if (summary->stops[stop])
			text_print_line(stderr, "  %" PRIu64 " %s: %s", summary->stops[stop],
					stop_name(stop),
					stop == UNSPOOL_STOP_STACK_CUT
						? cut_advice(summary, longest_cut)
						: stop_explanation(stop));
	if (strcmp(summary->format, "perf.data") == 0 && whole * 2 < unwound &&
	    !summary->stops[UNSPOOL_STOP_STACK_CUT] && summary->stops[UNSPOOL_STOP_MEMORY_MISSING])
		text_print_line(stderr, "  perf copies stacks only with --call-graph dwarf");
}

static void print_loss(uint64_t count, const char *noun, const char *fate)
{
	if (count)
		text_print_line(stderr, "  %s%" PRIu64 " %s%s %s",
				count == UINT64_MAX ? "at least " : "", count, noun,
				one_or_many(count, " was", "s were"), fate);
}

static void print_losses(const struct unspool_summary *summary)
{
	print_loss(summary->lost, "sample", "lost in recording; a lower rate avoids that");
	print_loss(summary->lost_records, "map and process record", "lost in recording");
	print_loss(summary->skipped, "sample", "skipped by the rate limit");
}

static void print_module(const struct unspool_module *module)
{
	struct id_text id = id_text(&module->id);
	const char *recorded = *id.text ? id.text : "unknown";
	char stopped[48];

	snprintf(stopped, sizeof(stopped), "%" PRIu64 " %s there", module->stacks_stopped,
		 one_or_many(module->stacks_stopped, "stack ends", "stacks end"));
	if (module->state == UNSPOOL_MODULE_MISSING)
		text_print_line(stderr,
				"  missing: %s (ID %s); %s; give a copy with --binaries DIR, "
				"--symfs DIR or --store DIR",
				module->path, recorded, stopped);
	if (module->state == UNSPOOL_MODULE_MISMATCH && !module->id.size)
		text_print_line(
			stderr,
			"  mismatch: %s was recorded without an ID, and %s is not the file that "
			"was mapped; %s; give a copy of that with --binaries DIR or --symfs DIR",
			module->path, module->found_at, stopped);
	else if (module->state == UNSPOOL_MODULE_MISMATCH)
		text_print_line(stderr,
				"  mismatch: %s was recorded with ID %s, but %s has %s; %s; give "
				"the recorded build with --binaries DIR",
				module->path, recorded, module->found_at,
				id_text(&module->found_id).text, stopped);
	if (module->problem)
		text_print_line(stderr, "    %s", module->problem);
}

void summary_print(const struct unspool_summary *summary, uint64_t longest_cut)
{
	size_t unchecked = 0;

	summary_print_warnings(summary);
	print_stops(summary, longest_cut);
	print_losses(summary);
	for (size_t i = 0; i < summary->module_count; i++) {
		const struct unspool_module *module = summary->modules[i];

		print_module(module);
		unchecked += module->state == UNSPOOL_MODULE_FOUND && !module->id.size &&
			     module->found_at[0] == '/';
	}
	if (unchecked)
		text_print_line(stderr,
				"  %zu %s recorded without a build ID, so what was used may be "
				"another build",
				unchecked, one_or_many(unchecked, "file was", "files were"));
}
