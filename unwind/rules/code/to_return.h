/* Reads on from a place to the function's return, which shows where the return address is. */
#ifndef UNWIND_RULES_CODE_TO_RETURN_H
#define UNWIND_RULES_CODE_TO_RETURN_H

#include "unwind/arch/place.h"
#include "unwind/rules/code/paths.h"

enum certainty {
	CERTAIN, /* pass no call */
	CHECKED, /* pass calls, but only while the stack stays aligned as the ABI demands */
	HOPEFUL, /* pass any call */
};

/* False if no return is reached with that certainty. */
bool read_to_return(struct code *code, struct place place, enum certainty certainty,
		    struct row *row);

/* The same, where an instruction's condition is known to hold at the place. */
bool read_to_return_if(struct code *code, struct place place, uint8_t condition,
		       enum certainty certainty, struct row *row);

/* For the few instructions between a switch's range check and its jump: reads from its default. */
bool read_from_default_case(struct code *code, struct place place, struct row *row);

#endif
