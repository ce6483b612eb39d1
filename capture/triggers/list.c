#include "capture/triggers/list.h"

#include "capture/triggers/probes.h"
#include "formats/recording/sample.h"

#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>

static int parse_wait(struct trigger *trigger, char *text, const struct options *options,
		      struct unspool_error *error)
{
	(void)text, (void)options, (void)error;
	trigger->unit = trigger->kind == TRIGGER_OFFCPU ? UNSPOOL_UNIT_BLOCKED_NS
							: UNSPOOL_UNIT_RUNNABLE_NS;
	trigger->weight = 0;
	return 0;
}

static const struct syntax {
	const char *word, *form;
	enum trigger_kind kind;
	unsigned least_colons, most_colons;
	trigger_parser *parse;
	bool is_call;
} syntaxes[] = {
	{"offcpu", "offcpu", TRIGGER_OFFCPU, 0, 0, parse_wait, false},
	{"runqueue", "runqueue", TRIGGER_RUNQUEUE, 0, 0, parse_wait, false},
	{"wakeup", "wakeup", TRIGGER_WAKEUP, 0, 0, NULL, false},
	{"alloc", "alloc", TRIGGER_ALLOC, 0, 0, probe_allocators, false},
	{"crash", "crash", TRIGGER_CRASH, 0, 0, NULL, false},
	{"snapshot", "snapshot", TRIGGER_SNAPSHOT, 0, 0, NULL, false},
	{"signal", "signal[:NAME]", TRIGGER_SIGNAL, 0, 1, probe_signal, false},
	{"syscall", "syscall:NAME", TRIGGER_SYSCALL, 1, 1, probe_syscall, true},
	{"uprobe", "uprobe:PATH:SYMBOL", TRIGGER_UPROBE, 2, UINT_MAX, probe_function, true},
	{"usdt", "usdt:PATH:PROVIDER:NAME", TRIGGER_UPROBE, 3, UINT_MAX, probe_usdt, false},
	{"kprobe", "kprobe:FUNCTION", TRIGGER_KPROBE, 1, 1, probe_kernel_function, true},
	{"tracepoint", "tracepoint:GROUP:NAME", TRIGGER_TRACEPOINT, 2, 2, probe_tracepoint, false},
};

static bool has_form(const char *text, const struct syntax *syntax)
{
	unsigned colons = 0;

	for (const char *at = text; *at; at++)
		colons += *at == ':';
	return colons >= syntax->least_colons && colons <= syntax->most_colons &&
	       !ends_with(text, ":") && !starts_with(text + strlen(syntax->word), "::");
}

static int parse(struct trigger *trigger, const struct options *options,
		 struct unspool_error *error)
{
	AUTO_FREE char *text = strdup(trigger->name);
	size_t length = strcspn(trigger->name, ":");

	if (!text)
		return fail_memory(error);
	for (const struct syntax *syntax = syntaxes; syntax < syntaxes + ARRAY_SIZE(syntaxes);
	     syntax++) {
		if (length != strlen(syntax->word) || strncasecmp(text, syntax->word, length) != 0)
			continue;
		if (!has_form(text, syntax))
			return fail_usage(error, "-e takes %s, not '%s'", syntax->form, text);
		trigger->kind = syntax->kind;
		trigger->is_timed = options->returns && syntax->is_call;
		if (syntax->parse &&
		    syntax->parse(trigger, text + length + !!text[length], options, error) < 0)
			return error_prefix(error, trigger->name);
		trigger->event_kind = event_kind_infer(trigger->name, trigger->unit);
		return 0;
	}
	TRY(probe_counter(trigger, text, options, error));
	trigger->event_kind = event_kind_infer(trigger->name, trigger->unit);
	return 0;
}

/* The kernel's side has room for one trigger on each of these. */
static bool is_repeat(const struct trigger *a, const struct trigger *b)
{
	if (a->kind != b->kind)
		return false;
	if (a->kind == TRIGGER_PERF)
		return !strcasecmp(a->name, b->name);
	if (a->place)
		return !strcmp(a->name, b->name);
	return a->number == b->number && a->signals == b->signals;
}

static void trigger_free(struct trigger *trigger)
{
	free(trigger->name);
	free(trigger->place);
	vector_for_each (site, &trigger->sites)
		free(site->match);
	free(trigger->sites.items);
	free(trigger->strays.items);
	vector_for_each (file, &trigger->files)
		free(*file);
	free(trigger->files.items);
}

/* Takes over what the trigger holds. */
static int adopt(trigger_list *triggers, struct trigger *trigger, struct unspool_error *error)
{
	vector_for_each (earlier, triggers)
		if (is_repeat(earlier, trigger))
			return 0;
	if (triggers->count == WIRE_TRIGGER_LIMIT)
		return fail_usage(error, "at most %d events can be given; narrow the patterns",
				  WIRE_TRIGGER_LIMIT);
	trigger->attr.sig_data = triggers->count;
	if ((!trigger->sites.count && !vector_push(&trigger->sites, (struct probe_site){0})) ||
	    !vector_push(triggers, *trigger))
		return fail_memory(error);
	*trigger = (struct trigger){0};
	return 0;
}

/* Moves the sites that have one name, from `first` on, to a trigger of their own. */
static int split_off(struct trigger *pattern, size_t first, struct trigger *part,
		     struct unspool_error *error)
{
	AUTO_FREE char *match = strdup(pattern->sites.items[first].match);
	const char *symbol = function_of_event(pattern->name);

	*part = (struct trigger){.kind = pattern->kind,
				 .weight = pattern->weight,
				 .typed = pattern->typed,
				 .is_pattern = true,
				 .is_timed = pattern->is_timed,
				 .caveat = pattern->caveat,
				 .place = strdup(pattern->place)};
	pattern->caveat = NULL;
	if (!match || !part->place ||
	    asprintf(&part->name, "%.*s%s", (int)(symbol - pattern->name), pattern->name, match) <
		    0) {
		part->name = NULL;
		return fail_memory(error);
	}
	for (size_t i = first; i < pattern->sites.count; i++) {
		struct probe_site *site = &pattern->sites.items[i];

		if (!site->match || strcmp(site->match, match) != 0)
			continue;
		if (!vector_push(&part->sites, *site))
			return fail_memory(error);
		*site = (struct probe_site){0};
	}
	return 0;
}

/* Each function that a pattern matches is an event, so that one's calls don't count as another's.
 */
static int adopt_matches(trigger_list *triggers, struct trigger *pattern,
			 struct unspool_error *error)
{
	size_t kept = 0;

	for (size_t i = 0; i < pattern->sites.count; i++) {
		CLEANUP(trigger_free) struct trigger part = {0};

		if (!pattern->sites.items[i].match)
			continue;
		TRY(split_off(pattern, i, &part, error));
		TRY(adopt(triggers, &part, error));
	}
	vector_for_each (site, &pattern->sites)
		if (site->offset)
			pattern->sites.items[kept++] = *site;
	pattern->sites.count = kept;
	return kept ? adopt(triggers, pattern, error) : 0;
}

static int add(trigger_list *triggers, const char *name, const char *typed,
	       const struct options *options, struct unspool_error *error)
{
	CLEANUP(trigger_free)
	struct trigger trigger = {.name = strdup(name), .typed = typed, .weight = 1};

	if (!trigger.name)
		return fail_memory(error);
	TRY(parse(&trigger, options, error));
	return trigger.is_pattern ? adopt_matches(triggers, &trigger, error)
				  : adopt(triggers, &trigger, error);
}

/* A pattern of system calls stands for a trigger each, so that samples tell which it was. */
static int add_all(trigger_list *triggers, const char *typed, const struct options *options,
		   struct unspool_error *error)
{
	static const char prefix[] = "syscall:";
	bool found = false;
	char call[SYSCALL_NAME_SIZE], name[sizeof(prefix) + sizeof(call)];

	if (strncasecmp(typed, prefix, strlen(prefix)) != 0 || !strpbrk(typed, "*?["))
		return add(triggers, typed, typed, options, error);
	for (size_t i = 0; syscall_name_at(i, call); i++) {
		snprintf(name, sizeof(name), "%s%s", prefix, call);
		if (!*call || fnmatch(typed, name, FNM_CASEFOLD) != 0)
			continue;
		TRY(add(triggers, name, typed, options, error));
		found = true;
	}
	return found ? 0 : fail_usage(error, "%s matches no system call; see syscalls(2)", typed);
}

static int ask_for_string(trigger_list *triggers, const struct string_request *request,
			  struct unspool_error *error)
{
	bool found = false;

	vector_for_each (trigger, triggers) {
		if (request->event && strcmp(request->event, trigger->name) != 0 &&
		    strcmp(request->event, trigger->typed) != 0 &&
		    fnmatch(request->event, trigger->name, FNM_CASEFOLD) != 0)
			continue;
		trigger->strings |= BIT(request->argument - 1);
		vector_for_each (site, &trigger->sites)
			found |= site->wire.argument_count >= request->argument;
	}
	return found ? 0
		     : fail_usage(
			       error,
			       "--string %u: no event %s%s%shas that argument; uprobes and kprobes "
			       "have 12, system calls 6, and USDT probes and tracepoints their own",
			       request->argument, request->event ? "named " : "",
			       request->event ?: "", request->event ? " " : "");
}

static void number_sites(trigger_list *triggers)
{
	size_t next = triggers->count;

	vector_for_each (trigger, triggers)
		vector_for_each (site, &trigger->sites)
			site->number = (uint32_t)(site == trigger->sites.items
							  ? (size_t)(trigger - triggers->items)
							  : next++);
}

int triggers_parse(trigger_list *triggers, const struct options *options,
		   struct unspool_error *error)
{
	vector_for_each (name, &options->events)
		TRY(add_all(triggers, *name, options, error));
	if (!triggers->count)
		TRY(add(triggers, "cpu", "cpu", options, error));
	number_sites(triggers);
	vector_for_each (request, &options->strings)
		TRY(ask_for_string(triggers, request, error));
	if (options->returns && !triggers_are_timed(triggers))
		return fail_usage(error, "--returns and --min-duration time calls; give -e a "
					 "uprobe, kprobe or syscall event");
	return 0;
}

bool triggers_are_timed(const trigger_list *triggers)
{
	vector_for_each (trigger, triggers)
		if (trigger->is_timed)
			return true;
	return false;
}

const struct trigger *triggers_find(const trigger_list *triggers, enum trigger_kind kind)
{
	vector_for_each (trigger, triggers)
		if (trigger->kind == kind)
			return trigger;
	return NULL;
}

void triggers_free(trigger_list *triggers)
{
	vector_for_each (trigger, triggers)
		trigger_free(trigger);
	free(triggers->items);
}

void triggers_add_caveats(const trigger_list *triggers, char *notice, size_t size)
{
	vector_for_each (trigger, triggers) {
		size_t used = strlen(notice);

		if (trigger->caveat)
			snprintf(notice + used, size - used, "%s%s: %s", used ? "; " : "",
				 trigger->typed, trigger->caveat);
	}
}
