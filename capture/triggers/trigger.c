#include "capture/triggers/trigger.h"

#include "formats/recording/sample.h"

#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>

#define SETTING(member) offsetof(struct wire_settings, member)

/* clang-format off */
static const struct trigger_type types[] = {
	{"offcpu", UNSPOOL_EVENT_OFFCPU, NULL, HOOK_RAW_TRACEPOINT,
	 {"on_switch", "list_threads"}, .setting = SETTING(offcpu_trigger)},
	{"runqueue", UNSPOOL_EVENT_RUNQUEUE, NULL, HOOK_RAW_TRACEPOINT,
	 {"on_switch", "on_woken", "list_threads"}, .setting = SETTING(runqueue_trigger)},
	{"wakeup", UNSPOOL_EVENT_WAKEUP, NULL, HOOK_RAW_TRACEPOINT,
	 {"on_waking"}, .setting = SETTING(wakeup_trigger)},
	{"alloc", UNSPOOL_EVENT_ALLOC, probe_allocators, HOOK_UPROBE,
	 {"on_allocator"}, .needs_bpf = true, .is_unlimited = true},
	{"snapshot", UNSPOOL_EVENT_SNAPSHOT, NULL, HOOK_NONE,
	 {"list_threads", "on_perf_event"}, .is_unlimited = true},
	{"crash", UNSPOOL_EVENT_CRASH, NULL, HOOK_RAW_TRACEPOINT,
	 {"on_crash"}, .setting = SETTING(crash_trigger), .is_unlimited = true},
	{"signal[:NAME]", UNSPOOL_EVENT_SIGNAL, probe_signal, HOOK_RAW_TRACEPOINT,
	 .programs = {"on_signal"}},
	{"syscall:NAME", UNSPOOL_EVENT_SYSCALL, probe_syscall, HOOK_RAW_TRACEPOINT,
	 {"on_syscall"}, .return_program = "on_syscall_return"},
	{"uprobe:PATH:SYMBOL", UNSPOOL_EVENT_PROBE, probe_function, HOOK_UPROBE,
	 {"on_uprobe"}, .return_program = "on_uprobe"},
	{"kprobe:FUNCTION", UNSPOOL_EVENT_PROBE, probe_kernel_function, HOOK_KPROBE,
	 {"on_kprobe"}, .return_program = "on_kprobe_return"},
	{"usdt:PATH:PROVIDER:NAME", UNSPOOL_EVENT_PROBE, probe_usdt, HOOK_UPROBE,
	 .programs = {"on_uprobe"}},
	{"tracepoint:GROUP:NAME", UNSPOOL_EVENT_OTHER, probe_tracepoint, HOOK_TRACEPOINT,
	 .programs = {"on_tracepoint"}},
	/* Last, as it takes any other word. */
	{NULL, UNSPOOL_EVENT_OTHER, probe_counter, HOOK_COUNTER, .programs = {"on_perf_event"}},
};
/* clang-format on */

void trigger_add_forms(struct buffer *out)
{
	for (const struct trigger_type *type = types; type->form; type++)
		buffer_printf(out, "%s, ", type->form);
	buffer_add_text(out, "or a perf event such as cycles or page-faults");
}

static size_t count_colons(const char *text, const char *end)
{
	size_t count = 0;

	for (; text < end; text++)
		count += *text == ':';
	return count;
}

static bool has_form(const char *text, const char *form)
{
	size_t colons = count_colons(text, strchr(text, 0));

	return colons >= count_colons(form, strchrnul(form, '[')) &&
	       (colons <= count_colons(form, strchr(form, 0)) || strstr(form, "PATH")) &&
	       !ends_with(text, ":") && !starts_with(strchrnul(text, ':'), "::");
}

static int parse(struct trigger *trigger, const struct options *options,
		 struct unspool_error *error)
{
	AUTO_FREE char *text = strdup(trigger->name);
	const size_t length = strcspn(trigger->name, ":");
	const struct trigger_type *type = types;

	TRY_ALLOC(text, error);
	while (type->form &&
	       (length != strcspn(type->form, ":[") || strncasecmp(text, type->form, length) != 0))
		type++;
	trigger->type = type;
	trigger->kind = type->kind;
	trigger->weight = event_traits(type->kind)->unit == UNSPOOL_UNIT_EVENTS;
	trigger->is_timed = options->returns && type->return_program;
	if (!type->form)
		return type->parse(trigger, text, options, error);
	if (!has_form(text, type->form))
		return fail_usage(error, "-e takes %s, not '%s'", type->form, text);
	if (type->parse && type->parse(trigger, text + length + !!text[length], options, error) < 0)
		return error_prefix(error, trigger->name);
	return 0;
}

/* The kernel's side has room for one trigger on each of these. */
static bool is_repeat(const struct trigger *a, const struct trigger *b)
{
	if (a->type != b->type)
		return false;
	if (a->type->hook == HOOK_COUNTER)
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
	if (!trigger->sites.count)
		TRY_ALLOC(vector_push(&trigger->sites, (struct probe_site){0}), error);
	TRY_ALLOC(vector_push(triggers, *trigger), error);
	*trigger = (struct trigger){0};
	return 0;
}

/* Moves the sites that have one name, from `first` on, to a trigger of their own. */
static int split_off(struct trigger *pattern, size_t first, struct trigger *part,
		     struct unspool_error *error)
{
	AUTO_FREE char *match = strdup(pattern->sites.items[first].match);
	const char *symbol = function_of_event(pattern->name);

	*part = (struct trigger){.type = pattern->type,
				 .kind = pattern->kind,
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
		TRY_ALLOC(vector_push(&part->sites, *site), error);
		*site = (struct probe_site){0};
	}
	return 0;
}

/* Each function that a pattern matches is an event, so that its calls count as no other's. */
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
	struct trigger trigger = {.name = strdup(name), .typed = typed};

	TRY_ALLOC(trigger.name, error);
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
	vector_for_each (trigger, triggers)
		if (trigger->is_timed)
			return 0;
	if (options->returns)
		return fail_usage(error, "--returns and --min-duration time calls; give -e a "
					 "uprobe, kprobe or syscall event");
	return 0;
}

const struct trigger *triggers_find(const trigger_list *triggers, enum unspool_event_kind kind)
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
