/* Tells a program's own code from the system's, which it waits, allocates and makes calls in. */
#ifndef UNWIND_PROFILE_OWN_CODE_H
#define UNWIND_PROFILE_OWN_CODE_H

#include "unwind/profile/profile.h"

/* The kernel, the C and C++ libraries, allocators, and the runtimes of Go and Rust. */
bool location_is_systems(const struct profile *profile, const struct profile_location *location);

#endif
