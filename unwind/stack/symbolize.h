/* From a trace's addresses to named frames. */
#ifndef UNWIND_STACK_SYMBOLIZE_H
#define UNWIND_STACK_SYMBOLIZE_H

#include "formats/recording/kernel_symbols.h"
#include "unwind/modules/sites.h"
#include "unwind/space/space.h"
#include "unwind/walk/trace.h"

#define SITE_CACHE_BITS 15

struct cached_site {
	struct unspool_frame frame; /* the real one, but for its method */
	const struct site *inlined; /* NULL unless there are inlined calls before it */
	uint32_t space;
	bool exact;
};

/* One thread's sites by process address. Set the first member, and zero the rest. */
struct site_cache {
	uint32_t flags; /* enum unspool_flags */
	struct cached_site slots[1 << SITE_CACHE_BITS];
};

struct frames {
	VECTOR(struct unspool_frame) list;
};

/* Appends the trace's native frames. They are valid for as long as the space is. */
int symbolize_trace(struct site_cache *cache, const struct space *space, const struct trace *trace,
		    struct frames *frames, struct unspool_error *error);

/* Puts each frame that runtimes have added just before its runner, among those last appended. */
int symbolize_added(const struct trace *trace, struct frames *frames, struct unspool_error *error);

/* Appends the frames of a kernel call chain; with no symbols, they go unnamed. */
int symbolize_kernel(const struct kernel_symbols *symbols, struct unspool_words chain,
		     struct frames *frames, struct unspool_error *error);

#endif
