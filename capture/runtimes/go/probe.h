/* What a probe on a function must know of Go: its conventions, and its check of the stack. */
#ifndef CAPTURE_RUNTIMES_GO_PROBE_H
#define CAPTURE_RUNTIMES_GO_PROBE_H

#include "capture/triggers/binary.h"

struct go_program {
	const struct binary *binary;
	bool is_go;
	uint64_t text, text_end; /* of the code that Go linked; 0 if the file is stripped */
	bool has_register_abi;
};

struct go_program go_program_of(const struct binary *binary);

/* Whether Go may have compiled the code at an address, rather than a C compiler for cgo. */
bool go_may_own(const struct go_program *program, uint64_t address);

struct go_place {
	uint64_t address;
	struct wire_site arguments;
	const char *caveat; /* why there are none, or NULL */
};

/*
 * Where to probe in the place of an address that Go may own. A function starts over once its stack
 * has grown or it has been preempted, so its entry stands for the instruction after that check.
 */
struct go_place go_place_for(const struct go_program *program, uint64_t address);

#endif
