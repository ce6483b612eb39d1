/* Where samples come from: whatever copies registers and stacks when a perf event fires. */
#ifndef CAPTURE_SOURCES_SOURCE_H
#define CAPTURE_SOURCES_SOURCE_H

#include "bpf/wire_recipe.h"
#include "capture/triggers/trigger.h"
#include "formats/recording/event.h"
#include "formats/runtimes/recipe.h"

#include <linux/perf_event.h>

struct capture {
	struct unspool_sample
		sample;	  /* without event and unit; a trigger's weight overrides its own */
	uint64_t cookie;  /* the ID of the perf event that was attached, or 0 */
	uint32_t trigger; /* its place in the list */
	uint32_t cpu;
	uint32_t vector_length;		     /* of the thread, in bytes; or 0 */
	const struct wire_literal *literals; /* for each of the strings whose text is NULL */
	struct pending pending;
	/* For the source's own use: the sample's chain, until its frames have their objects. */
	struct unspool_chain raw_chain;
	const struct wire_frame *raw_frames;
	uint64_t call; /* not 0 if the sample must wait for the outcome of this number */
	struct wire_call_key call_key;
	bool call_may_move; /* to another thread */
	uint64_t settled;   /* in the place of a sample: a provisional one that no longer counts */
	const struct wire_outcome
		*outcome; /* in the place of a sample, of which only the time is set */
};

/* A wait or call that has lasted this long gets a provisional sample when the file is flushed. */
#define PROVISIONAL_AFTER_NS (400 * NS_PER_MS)

/* What a drain does about the waits that are under way. */
enum wait_report {
	WAITS_HOLD,
	WAITS_STATE, /* hands over, once, a provisional sample for each that has become long */
	WAITS_CUT,   /* hands over all, as far as they have come */
};

typedef VECTOR(struct wire_thread) thread_list;

/* The capture is valid only during the call. */
typedef int capture_handler(void *context, struct capture *capture, struct unspool_error *error);

struct source {
	const char *recorder;		  /* for the file's header */
	int fd;				  /* signals an edge to epoll when it is time to drain */
	const char *limits;		  /* for a notice, or NULL */
	struct unspool_error why_not_bpf; /* its status is 0 unless this source is a fallback */
	enum wait_report wait_report;	  /* set it for the next drain */

	/*
	 * A source without BPF has these two and no `attach`. The first gives the perf event for a
	 * site of any trigger; the second takes the records of the event last prepared, once it is
	 * open on a CPU.
	 */
	struct perf_event_attr (*prepare)(struct source *source, const struct trigger *trigger,
					  const struct probe_site *site);
	int (*redirect)(struct source *source, const struct trigger *trigger, int event_fd, int cpu,
			struct unspool_error *error);

	/* Makes a perf event, and those that inherit from it, produce samples. */
	int (*attach)(struct source *source, int event_fd, struct unspool_error *error);
	/*
	 * Triggers other than perf events fire only for what these two name: a process with its
	 * future children, or a version 2 cgroup's descriptor, which is -1 for the whole system.
	 * The second and `stop` are NULL in a source that has only perf events.
	 */
	int (*follow)(struct source *source, uint32_t pid, bool on_exec,
		      struct unspool_error *error);
	int (*follow_cgroup)(struct source *source, int cgroup_fd, struct unspool_error *error);
	/*
	 * Both NULL in a source that can't follow interpreters. The first returns the recipe's
	 * number, and keeps the runtime's name. The second takes a key of wire_recipe.h.
	 */
	int (*add_recipe)(struct source *source, const char *runtime, const struct recipe *recipe,
			  struct unspool_error *error);
	int (*add_home)(struct source *source, uint64_t key, struct wire_home home,
			struct unspool_error *error);
	/*
	 * All NULL in a source without BPF. The first replaces the list with the threads of the
	 * targets, and perhaps others. The second has the end of a thread's wait noted, unless it
	 * is already; if so, the third may give the wait its sample.
	 */
	int (*list_threads)(struct source *source, thread_list *threads,
			    struct unspool_error *error);
	bool (*mark_wait)(struct source *source, uint64_t task, uint64_t time_ns);
	int (*hold_wait)(struct source *source, uint64_t task, const struct capture *capture,
			 struct unspool_error *error);
	/* Ends the triggers other than perf events. What they recorded can still be drained. */
	void (*stop)(struct source *source);
	/*
	 * Hands over samples until there are none or one is later than until_ns, and returns
	 * whether more may be waiting. They may be slightly out of time order, but none comes after
	 * a sample that is later than anything that its own thread went on to do.
	 */
	int (*drain)(struct source *source, uint64_t until_ns, capture_handler *handler,
		     void *context, struct unspool_error *error);
	/* How many samples have been dropped since the last call. */
	uint64_t (*take_lost)(struct source *source);
	/* Likewise for the rate limit; NULL in a source without one. */
	uint64_t (*take_skipped)(struct source *source);
	/* The symbol's strings last until the next call. */
	bool (*find_kernel_symbol)(struct source *source, uint64_t address,
				   struct kernel_symbol *symbol);
	/* For a source whose symbols are a copy; otherwise NULL. */
	int (*reload_kernel_symbols)(struct source *source, struct unspool_error *error);
	/*
	 * All NULL in a source that can't follow calls. The first returns whether a call is
	 * still under way. The second forgets it, and returns its outcome, or 0 if it had one. The
	 * third returns whether frees were lost since it was last asked.
	 */
	bool (*has_call)(struct source *source, const struct wire_call_key *key, uint64_t call);
	enum wire_kind (*close_call)(struct source *source, const struct wire_call_key *key,
				     uint64_t call);
	bool (*take_lost_frees)(struct source *source);
	void (*free)(struct source *source);
};

/* The backend that the options name, or else BPF if it can be had. */
int source_new(const struct options *options, const trigger_list *triggers, struct source **source,
	       struct unspool_error *error);
int perf_source_new(const struct options *options, const trigger_list *triggers,
		    struct source **source, struct unspool_error *error);
/* The triggers must outlive it. */
int bpf_source_new(const struct options *options, const trigger_list *triggers,
		   struct source **source, struct unspool_error *error);

#endif
