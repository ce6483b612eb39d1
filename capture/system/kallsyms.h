/* The running kernel's functions, from /proc/kallsyms; all zeroes is an empty set. */
#ifndef CAPTURE_SYSTEM_KALLSYMS_H
#define CAPTURE_SYSTEM_KALLSYMS_H

#include "formats/base/buffer.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"
#include "formats/recording/event.h"
#include "formats/recording/kallsyms.h"

struct kallsyms {
	struct buffer text;
	VECTOR(struct kallsyms_line) sorted; /* data too, which ends what comes before */
};

/* The set stays empty if the file is absent or hides its addresses. */
int kallsyms_load(struct kallsyms *symbols, struct unspool_error *error);
bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, struct kernel_symbol *symbol);
void kallsyms_free(struct kallsyms *symbols);

#endif
