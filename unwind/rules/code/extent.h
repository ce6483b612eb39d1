/* How far a function reaches, where its symbol doesn't say. */
#ifndef UNWIND_RULES_CODE_EXTENT_H
#define UNWIND_RULES_CODE_EXTENT_H

#include "unwind/rules/code/code.h"

/*
 * The end of what is certain to be the function at `start`, at most `limit`. With `all_named`, the
 * file's local functions have symbols too. Afterwards, code->failed means that memory ran out.
 */
uint64_t code_function_end(struct code *code, uint64_t start, uint64_t limit, bool all_named);

#endif
