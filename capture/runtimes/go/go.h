/* The instructions with which a Go function makes sure of room on its stack. */
#ifndef CAPTURE_RUNTIMES_GO_GO_H
#define CAPTURE_RUNTIMES_GO_GO_H

#include "formats/base/cursor.h"
#include "formats/machine/machine.h"

struct stack_check {
	uint64_t size;	    /* 0 if there is none */
	bool trusts_caller; /* to have set R14, as only x86-64's register ABI may */
};

struct stack_check stack_check_at(const struct machine *machine, struct cursor code);

#endif
