#ifndef UNWIND_ARCH_PLACE_H
#define UNWIND_ARCH_PLACE_H

#include "formats/base/common.h"

/*
 * A place in the code. A return address belongs to the call before it, which may be a function's
 * last instruction; an interrupted instruction is `exact`, and belongs to itself.
 */
struct place {
	uint64_t address;
	bool exact;
};

static inline uint64_t place_instruction(struct place place)
{
	return place.address - !place.exact;
}

static inline uint64_t place_key(struct place place)
{
	return place.address << 1 | place.exact;
}

#endif
