#include "unwind/cli/console.h"

#include "formats/base/id.h"
#include "formats/recording/names.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <time.h>

#define FIRST_DELAY_NS (400 * NS_PER_MS)
#define INTERVAL_NS (100 * NS_PER_MS)
#define LOG_INTERVAL_NS (10 * NS_PER_SECOND)
#define BAR "########################"

#define RECORDER_LIMIT MIB
/* A copy starts at the red zone, and is made in blocks. */
#define RECORDER_SLACK (8 * KIB)
#define PERF_LIMIT 65528
/* The kernel shortens the copy to fit the registers and its own frames into a record of 64 KiB. */
#define PERF_SLACK 1536

static bool is_capable_terminal(int fd)
{
	return isatty(fd) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

bool terminal_wants_color(int fd)
{
	return is_capable_terminal(fd) && !*(getenv("NO_COLOR") ?: "");
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void progress_start(struct progress *progress)
{
	uint64_t now = now_ns();

	*progress = (struct progress){.enabled = is_capable_terminal(STDERR_FILENO),
				      .start_ns = now,
				      .due_ns = now + FIRST_DELAY_NS};
}

void progress_start_logged(struct progress *progress)
{
	progress_start(progress);
	progress->logs = !progress->enabled;
	progress->enabled = true;
	if (progress->logs)
		progress->due_ns = progress->start_ns + LOG_INTERVAL_NS;
}

bool progress_is_due(const struct progress *progress)
{
	return progress->enabled && now_ns() >= progress->due_ns;
}

void progress_draw(struct progress *progress, double done, const char *note)
{
	const int width = sizeof(BAR) - 1;
	uint64_t now = now_ns();
	unsigned left = done > 0.001 ? (unsigned)((double)(now - progress->start_ns) /
							  NS_PER_SECOND * (1 - done) / done +
						  0.5)
				     : 0;
	struct winsize window = {0};
	char line[160];

	if (progress->logs) {
		fprintf(stderr, "unspool: %s, %.0f%%, %u:%02u left\n", note, done * 100, left / 60,
			left % 60);
		progress->due_ns = now + LOG_INTERVAL_NS;
		return;
	}
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	snprintf(line, sizeof(line), "[%-*.*s] %3.0f%%  %u:%02u left  %s", width,
		 (int)(done * width), BAR, done * 100, left / 60, left % 60, note);
	/* A line that wraps can't be taken back. */
	fprintf(stderr, "\r%.*s\033[K", (window.ws_col ?: 80) - 1, line);
	progress->shown = true;
	progress->due_ns = now + INTERVAL_NS;
}

void progress_clear(struct progress *progress)
{
	if (progress->shown)
		fputs("\r\033[K", stderr);
	progress->shown = false;
}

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
		       "events; unspool-record copies up to 1 MiB with BPF";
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
