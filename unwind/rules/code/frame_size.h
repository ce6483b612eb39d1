/* How far a function's frame pointer is from SP, for samples that have only the latter. */
#ifndef UNWIND_RULES_CODE_FRAME_SIZE_H
#define UNWIND_RULES_CODE_FRAME_SIZE_H

#include "unwind/rules/code/code.h"

/*
 * What must be added to SP, at a place in the function at [start, end), to give the register
 * `base`. -1 unless that is the same whichever way the function has come, as it isn't after alloca.
 */
int32_t read_frame_size(struct code *code, uint64_t start, uint64_t end, struct place place,
			uint8_t base);

/*
 * False if the call before a return address is a direct one, of a function that can't jump on to
 * [start, end). That range is empty for code of another module.
 */
bool call_may_lead_to(struct code *code, uint64_t return_address, uint64_t start, uint64_t end);

#endif
