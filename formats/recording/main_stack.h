/* A copy of the main thread's stack may run on into the text of the arguments and environment. */
#ifndef FORMATS_RECORDING_MAIN_STACK_H
#define FORMATS_RECORDING_MAIN_STACK_H

#include "formats/types.h"

/*
 * Ends the span at the auxiliary vector, which lies between the outermost frame and that text.
 * False if it has none. `address` is where it really starts, and `word` the program's word size.
 */
bool main_stack_cut(struct unspool_span *stack, uint64_t address, size_t word);

/* Whether it ends as that text does: with the program's path, and a null word of the kernel's. */
bool main_stack_ends_with_path(const struct unspool_span *stack, size_t kernel_word);

#endif
