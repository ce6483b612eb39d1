/* What each function, module, line or thread of a profile accounts for, in one event. */
#ifndef UNWIND_ANALYSIS_TALLY_H
#define UNWIND_ANALYSIS_TALLY_H

#include "unwind/analysis/spread.h"
#include "unwind/profile/profile.h"

enum tally_by {
	TALLY_BY_FUNCTION,
	TALLY_BY_MODULE,
	TALLY_BY_LINE,
	TALLY_BY_THREAD,
};

/* Values are as by profile_value. A stack counts once in a total, however often it has the row. */
struct tally_amount {
	uint64_t self, total;
	uint64_t own; /* as self, but in the innermost frame that is not the system's */
};

/* Of the single values behind a row's total. */
struct tally_spread {
	uint64_t count, median, p99, max;
	uint64_t seen; /* while counting */
};

enum tally_order {
	TALLY_SELF_FIRST,
	TALLY_TOTAL_FIRST,
	TALLY_OWN_FIRST,
	TALLY_MAX_FIRST,
};

/* Strings belong to the profile. */
struct tally_row {
	uint64_t key;	    /* from the fields below it, so equal in another profile */
	const char *name;   /* of the function, the module or the thread */
	const char *module; /* a path, or a word in brackets; NULL for a module or a thread */
	const char *file;   /* NULL unless by line, and known */
	uint32_t line, pid, tid;
	bool chosen; /* for tally_count_neighbors */
	struct tally_amount amount;
	struct tally_spread spread;
	double nearness; /* its total, counting less for each frame that it is above the own one */
	size_t last_entry; /* the last that counted in the total, plus 1 */
};

struct tally_visit;

/* All zeroes is an empty one. */
struct tally {
	const struct profile *profile;
	enum tally_by by;
	VECTOR(struct tally_row) rows;
	struct table row_index; /* key -> index + 1 */
	uint32_t *row_of;	/* each location, or each thread */
	uint64_t samples, sum;
	uint64_t unfinished;	    /* the part of the sum whose stacks lack callers */
	struct tally_amount chosen; /* of the chosen rows as one */
	bool *is_systems;	    /* each location */
	void (*count)(const struct tally_visit *visit); /* the way that was last taken */
};

/* Gives an empty tally its rows. The profile must outlive the tally, unchanged. */
int tally_init(struct tally *tally, const struct profile *profile, enum tally_by by,
	       struct unspool_error *error);

/* Replaces all amounts with those of one event. */
void tally_count(struct tally *tally, uint32_t event);

/*
 * Likewise, but a row counts only where it directly calls a chosen one, or else is called by one.
 * Its self is where that call is the innermost of the stack. Not for threads.
 */
void tally_count_neighbors(struct tally *tally, uint32_t event, bool callers);

/* After either of those, gives the rows their spreads. Returns whether the event has any. */
bool tally_count_spread(struct tally *tally, uint32_t event, const struct spread *sorted);

/* NULL if absent. */
const struct tally_row *tally_find(const struct tally *tally, uint64_t key);

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Orders rows whose figures are the same. */
int tally_compare_names(const struct tally_row *a, const struct tally_row *b);

typedef VECTOR(struct tally_row) tally_rows;

/* Replaces `ranked` with the rows that last counted, the largest first. False if memory ran out. */
bool tally_rank(const struct tally *tally, enum tally_order order, tally_rows *ranked);

void tally_free(struct tally *tally);

#endif
