/*
 * What makes the kernel take a sample. Each -e is parsed into a trigger, whose type is a row of the
 * table in trigger.c. Code asks that row, and never tests a trigger's name.
 *
 * To add a type: write its program in bpf/sampler.bpf.c, and give it a row. A program on a raw
 * tracepoint learns its trigger's number from a member of struct wire_settings, which the row
 * names. If its samples are a new kind of event, see formats/recording/sample.h.
 */
#ifndef CAPTURE_TRIGGERS_TRIGGER_H
#define CAPTURE_TRIGGERS_TRIGGER_H

#include "bpf/wire.h"
#include "capture/options.h"
#include "formats/base/buffer.h"

#include <linux/perf_event.h>

struct trigger;

/* How a trigger is attached, and so what it needs. */
enum trigger_hook {
	HOOK_COUNTER,	     /* a perf event on each target; the only one that may need no root */
	HOOK_UPROBE,	     /* defined through tracefs, and set in each target */
	HOOK_KPROBE,	     /* through tracefs too, but only by the perf backend */
	HOOK_TRACEPOINT,     /* looked up in tracefs */
	HOOK_RAW_TRACEPOINT, /* that which each program's section names; only with BPF */
	HOOK_NONE,	     /* it fires once, when the recorder says */
};

/*
 * Finds the event on this machine, and adds its sites with their arguments. `text` follows the
 * type's word and its colon, has the colons that it must, and may be changed.
 */
typedef int trigger_parser(struct trigger *trigger, char *text, const struct options *options,
			   struct unspool_error *error);

struct trigger_type {
	const char *form;	      /* as --help shows it; a PATH may hold more colons */
	enum unspool_event_kind kind; /* which gives the unit */
	trigger_parser *parse;	      /* NULL if the word is all that there is */
	enum trigger_hook hook;
	const char *programs[3]; /* of BPF, to load; the first is the one that a link is made to */
	const char *return_program; /* also, if it is timed; a type without one can't be */
	size_t setting;		    /* the offset in struct wire_settings of its number + 1, or 0 */
	bool needs_bpf;		    /* although the perf backend has such a hook */
	bool is_unlimited;	    /* by --rate-limit */
};

struct probe_site {
	uint64_t offset, semaphore; /* in a uprobe's file; the latter is 0 if there is none */
	struct wire_site wire;	    /* where its arguments are */
	uint64_t call;		    /* the number of a system call ... */
	bool is_compat;		    /* ... in 32-bit programs */
	unsigned file;		    /* of an allocator: an index in the trigger's */
	uint32_t number; /* among all: that of a trigger's first site is the trigger's own */
	/* Of a function's entry, in its file. The probe may be some instructions on. */
	uint64_t function, address;
	bool is_in_task;     /* of a runtime that moves stacks */
	bool has_frame;	     /* until it returns, so that it makes no tail call */
	bool is_undescribed; /* by call frame information, so that it may have any convention */
	char *match;	     /* what a pattern matched, until that has a trigger of its own */
	bool tells_of_load;  /* it gives no samples: see semaphore.h */
};

struct stray_semaphore {
	uint64_t inode, offset;
	uint64_t distance; /* up from the stray copy to the real one */
};

struct trigger {
	char *name; /* as it was typed, or as a pattern gave it */
	const char *typed;
	bool is_pattern;  /* so that a site which can't be probed is left out */
	uint32_t strings; /* bit N - 1 asks for the text that argument N points to */
	const struct trigger_type *type;
	enum unspool_event_kind kind;	 /* the type's, but for a counter */
	uint64_t weight;		 /* 0 if each sample has its own */
	struct perf_event_attr attr;	 /* of a counter; sig_data is its place in the list */
	char *place;			 /* a uprobe's file, or a kprobe's function */
	uint64_t number;		 /* of a system call or a tracepoint */
	uint64_t signals;		 /* bit N - 1 stands for signal N */
	VECTOR(struct probe_site) sites; /* at least one */
	VECTOR(struct stray_semaphore) strays;
	VECTOR(char *) files; /* of allocators */
	bool is_timed;
	const char *caveat; /* what the user might expect of it and will not get, or NULL */
};

typedef VECTOR(struct trigger) trigger_list;

/* Resolves each -e, or the default. Free the list after a failure too. */
int triggers_parse(trigger_list *triggers, const struct options *options,
		   struct unspool_error *error);
void triggers_free(trigger_list *triggers);

/* The first of a kind, or NULL. */
const struct trigger *triggers_find(const trigger_list *triggers, enum unspool_event_kind kind);

/* Whether -F sets how often it fires. */
static inline bool trigger_follows_frequency(const struct trigger *trigger)
{
	return trigger->kind == UNSPOOL_EVENT_CPU || trigger->attr.freq;
}

/* Appends, as a list in words, all that -e takes but `cpu`. */
void trigger_add_forms(struct buffer *out);

/* The table's parsers, and what they share. */
trigger_parser probe_signal, probe_syscall, probe_kernel_function, probe_tracepoint;
trigger_parser probe_function, probe_usdt, probe_allocators;

/* Takes the whole text: the timer, or one of perf's events. */
trigger_parser probe_counter;

/* Where the symbol starts in "PATH:SYMBOL", whatever comes before that; or NULL. */
const char *function_of_event(const char *text);

#define SYSCALL_NAME_SIZE 64

/* Each system call of this machine, then of its 32-bit programs, with "" between; then false. */
bool syscall_name_at(size_t index, char name[static SYSCALL_NAME_SIZE]);

/* Ends the text at its last colon, and returns what followed. */
static inline char *split_last_field(char *text)
{
	char *colon = strrchr(text, ':');

	*colon = 0;
	return colon + 1;
}

#endif
