/* A return probe replaces a return address on the stack, which breaks whatever reads it there. */
#ifndef CAPTURE_TRIGGERS_RETURN_SAFETY_H
#define CAPTURE_TRIGGERS_RETURN_SAFETY_H

#include "capture/triggers/binary.h"

/* Fails for Go's code, and for a file whose code may throw unless the options allow that. */
int check_returns_in(const struct binary *binary, const struct options *options,
		     struct unspool_error *error);

/* Likewise for functions of the C library that read the address, or that call back. */
int check_returns_of(const struct binary *binary, uint64_t address, const struct options *options,
		     struct unspool_error *error);

#endif
