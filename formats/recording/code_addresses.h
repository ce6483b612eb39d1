/* Which maps a sample can lead to, told without unwinding it. */
#ifndef FORMATS_RECORDING_CODE_ADDRESSES_H
#define FORMATS_RECORDING_CODE_ADDRESSES_H

#include "formats/recording/map_set.h"

/*
 * A process with more maps than this has them stated as its samples need them. Stating all of them
 * again and again would make a file grow with the square of their number.
 */
#define MAPS_STATED_AT_ONCE 512

typedef int address_visitor(void *context, uint64_t address, struct unspool_error *error);

/*
 * Visits every address that unwinding the sample could look up, as it is or less one: all words of
 * its registers, chain and memory, and the places of the jitdump and of the last map.
 */
int code_addresses_visit(const struct unspool_sample *sample, const struct map_set *maps,
			 address_visitor *visit, void *context, struct unspool_error *error);

#endif
