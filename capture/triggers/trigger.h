/* What makes the kernel take a sample, and what such a sample stands for. */
#ifndef CAPTURE_TRIGGERS_TRIGGER_H
#define CAPTURE_TRIGGERS_TRIGGER_H

#include "bpf/wire.h"
#include "capture/options.h"

#include <linux/perf_event.h>

enum trigger_kind {
	TRIGGER_PERF,	/* a timer or a counter, opened on each target */
	TRIGGER_UPROBE, /* USDT too */
	TRIGGER_KPROBE,
	TRIGGER_TRACEPOINT,
	TRIGGER_SYSCALL,
	TRIGGER_SIGNAL,
	TRIGGER_OFFCPU,
	TRIGGER_RUNQUEUE,
	TRIGGER_WAKEUP,
	TRIGGER_ALLOC,
	TRIGGER_CRASH,
	TRIGGER_SNAPSHOT, /* it fires once, when the recorder says */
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
	enum trigger_kind kind;
	enum unspool_event_kind event_kind;
	enum unspool_unit unit;
	uint64_t weight; /* 0 if each sample has its own */
	struct perf_event_attr
		attr;	  /* of a perf event; sig_data is the trigger's place in its list */
	char *place;	  /* a uprobe's file, or a kprobe's function */
	uint64_t number;  /* of a system call or a tracepoint */
	uint64_t signals; /* bit N - 1 stands for signal N */
	VECTOR(struct probe_site) sites; /* at least one */
	VECTOR(struct stray_semaphore) strays;
	VECTOR(char *) files; /* of allocators */
	bool is_timed;
	const char *caveat; /* what the user might expect of it and will not get, or NULL */
};

typedef VECTOR(struct trigger) trigger_list;

#endif
