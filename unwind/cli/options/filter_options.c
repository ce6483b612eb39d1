#include "unwind/cli/options/filter_options.h"

#include "formats/base/date.h"
#include "formats/base/text.h"
#include "formats/recording/names.h"
#include "formats/recording/signals.h"
#include "unwind/cli/options/values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <time.h>

enum {
	OPTION_PID = 0x180,
	OPTION_TID,
	OPTION_COMM,
	OPTION_EVENT,
	OPTION_TIME,
	OPTION_FUNCTION,
	OPTION_SIGNAL,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_MIN_DURATION,
	OPTION_UNFREED,
	OPTION_STOP,
};

static const struct argp_option options[] = {
	{"pid", OPTION_PID, "LIST", 0, "Only these processes, as in 12,34", 0},
	{"tid", OPTION_TID, "LIST", 0, "Only these threads", 0},
	{"comm", OPTION_COMM, "NAME", 0, "Only threads of this name, which may have wildcards", 0},
	{"event", OPTION_EVENT, "NAME", 0, "Only this event, likewise", 0},
	{"time", OPTION_TIME, "FROM-TO", 0,
	 "Only these seconds since the first sample, as in 1.5-3, 2- or -0.5", 0},
	{"since", OPTION_SINCE, "DATE", 0,
	 "Only from this date on, as in '2026-03-01 14:05' or '5 min ago'", 0},
	{"until", OPTION_UNTIL, "DATE", 0, "Only before this date", 0},
	{"min-duration", OPTION_MIN_DURATION, "TIME", 0,
	 "Only timed calls that took this long, as in 10ms", 0},
	{"unfreed", OPTION_UNFREED, NULL, 0, "Only allocations that were still held at the end", 0},
	{"function", OPTION_FUNCTION, "REGEX", 0, "Only stacks with a function that matches", 0},
	{"signal", OPTION_SIGNAL, "LIST", 0, "Only threads that took these signals, or `any'", 0},
	{"stop", OPTION_STOP, "LIST", 0, "Only these stop reasons; `unfinished' is all but root",
	 0},
	{0},
};

static error_t parse_ids(struct filter *filter, int key, char *list, struct argp_state *state)
{
	typeof(filter->pids) *ids = key == OPTION_PID ? &filter->pids : &filter->tids;

	for (const char *item; (item = strtok_r(list, ", \t\r\n", &list));) {
		uint64_t id = option_number(state, key == OPTION_PID ? "--pid" : "--tid", item,
					    UINT32_MAX);

		if (!vector_push(ids, id))
			return ENOMEM;
	}
	if (!ids->count)
		argp_error(state, "--pid and --tid take numbers, as in 12,34");
	return 0;
}

/* An empty time leaves *ns as it is. */
static bool parse_seconds(const char *text, uint64_t *ns)
{
	const char *rest = text[strspn(text, " ")] ? duration_parse(text, ns) : "";

	return rest && !*rest;
}

static void parse_time(struct filter *filter, char *range, struct argp_state *state)
{
	const char *from = strsep(&range, "-,");

	filter->has_from = from[strspn(from, " ")];
	filter->from_ns = 0;
	filter->until_ns = UINT64_MAX;
	if (!range || !parse_seconds(from, &filter->from_ns) ||
	    !parse_seconds(range, &filter->until_ns) || filter->until_ns <= filter->from_ns)
		argp_error(state, "--time takes seconds since the first sample, the earlier first, "
				  "as in 1.5-3, 2- or -0.5");
}

static uint64_t option_date(struct argp_state *state, const char *option, const char *text)
{
	struct timespec now;
	uint64_t date_ns = 0;

	clock_gettime(CLOCK_REALTIME, &now);
	if (!date_parse(text, (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec,
			&date_ns))
		argp_error(state,
			   "%s takes a date such as '2026-03-01 14:05:30', '14:05 UTC', "
			   "@1772373930 or '5 min ago', not '%s'",
			   option, text);
	return date_ns;
}

static void parse_date(struct filter *filter, int key, const char *text, struct argp_state *state)
{
	uint64_t date_ns = option_date(state, key == OPTION_SINCE ? "--since" : "--until", text);

	if (key == OPTION_SINCE)
		filter->since_date_ns = date_ns;
	filter->until_date_ns = key == OPTION_UNTIL ? date_ns : filter->until_date_ns ?: UINT64_MAX;
	filter->stamp = hash_mix(filter->stamp, date_ns);
	if (filter->until_date_ns <= filter->since_date_ns)
		argp_error(state, "--since must be earlier than --until");
}

static void parse_least_duration(struct filter *filter, const char *text, struct argp_state *state)
{
	const char *rest = duration_parse(text, &filter->least_duration_ns);

	if (!rest || *rest)
		argp_error(state,
			   "--min-duration takes a time such as 50us, 10ms or 1.5s, not '%s'",
			   text);
}

static void parse_stops(struct filter *filter, char *list, struct argp_state *state)
{
	for (char *dash = list; (dash = strchr(dash, '-'));)
		*dash = '_';
	for (const char *name; (name = strtok_r(list, ", \t\r\n", &list));) {
		uint32_t stops =
			strcasecmp(name, "unfinished") == 0 ? ~(uint32_t)BIT(UNSPOOL_STOP_ROOT) : 0;

		for (int stop = 0; stop < UNSPOOL_STOP_COUNT; stop++)
			stops |= (uint32_t)(strcasecmp(name, stop_name(stop)) == 0) << stop;
		if (!stops)
			argp_error(state,
				   "'%s' is no stop reason; use root, unfinished, stack_cut or "
				   "another from unspool(1)",
				   name);
		filter->stops |= stops;
	}
	if (!filter->stops)
		argp_error(state, "--stop takes stop reasons, as in stack_cut,no_rule");
}

static void parse_signals(struct filter *filter, char *list, struct argp_state *state)
{
	const char *name = strtok_r(list, ", \t\r\n", &list) ?: "";

	for (; name; name = strtok_r(list, ", \t\r\n", &list)) {
		int signal = signal_from_name(name);

		if (!signal && strcasecmp(name, "any") != 0)
			argp_error(state,
				   "'%s' is no signal; use SEGV, SIGABRT, 11, any or the like",
				   name);
		filter->signals |= signal ? BIT(signal - 1) : UINT64_MAX;
	}
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct filter *filter = state->input;

	if (key >= OPTION_PID && key <= OPTION_STOP) {
		filter->is_set = true;
		filter->stamp = hash_text(hash_mix(filter->stamp, (uint64_t)key), argument);
	}
	switch (key) {
	case OPTION_PID:
	case OPTION_TID:
		return parse_ids(filter, key, argument, state);
	case OPTION_COMM:
		return vector_push(&filter->comms, argument) ? 0 : ENOMEM;
	case OPTION_EVENT:
		return vector_push(&filter->events, argument) ? 0 : ENOMEM;
	case OPTION_TIME:
		parse_time(filter, argument, state);
		return 0;
	case OPTION_FUNCTION:
		return option_pattern(state, "--function", argument, &filter->functions);
	case OPTION_SINCE:
	case OPTION_UNTIL:
		parse_date(filter, key, argument, state);
		return 0;
	case OPTION_MIN_DURATION:
		parse_least_duration(filter, argument, state);
		return 0;
	case OPTION_UNFREED:
		filter->wants_unfreed = true;
		return 0;
	case OPTION_SIGNAL:
		parse_signals(filter, argument, state);
		return 0;
	case OPTION_STOP:
		parse_stops(filter, argument, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp filter_argp = {.options = options, .parser = parse_option};

void filter_print_notes(const struct filter *filter)
{
	uint64_t before_ns = filter->origin_ns - filter->earliest_ns;

	if (filter->until_ns && filter->untimed)
		text_print_line(stderr, "  %" PRIu64 " %s no time, which --time takes as 0",
				filter->untimed,
				one_or_many(filter->untimed, "sample has", "samples have"));
	if (filter->undated)
		text_print_line(stderr,
				"  %" PRIu64 " %s no date, and so no place between --since and "
				"--until; --time may serve",
				filter->undated,
				one_or_many(filter->undated, "sample has", "samples have"));
	if (filter->until_ns && before_ns >= NS_PER_MS)
		text_print_line(stderr,
				"  a wait began %.3f s before the first sample, from which --time "
				"counts; only a range without a start includes that part",
				(double)before_ns / NS_PER_SECOND);
}
