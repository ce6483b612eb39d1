/* Go's conventions on each machine. */
#ifndef FORMATS_RUNTIMES_GO_GO_H
#define FORMATS_RUNTIMES_GO_GO_H

#include "formats/elf/image.h"

struct go_machine {
	const struct machine *machine;
	uint8_t g;	       /* the register that points to the running code's runtime.g */
	int16_t g_tls;	       /* where it is also kept, from the thread pointer; or 0 */
	bool keeps_fp;	       /* its functions have frame pointers */
	uint8_t injected_push; /* by which a signal handler moves SP, to keep the link register */
	uint8_t c_call_g;      /* where asmcgocall keeps the goroutine that called, from SP */
	struct register_list arguments; /* in the ABI of Go 1.17 and later */
};

/* NULL if Go isn't followed on that machine. */
const struct go_machine *go_machine_of(const struct machine *machine);

/* Whether a reduced copy of a file must keep one of its sections, for Go's sake. */
bool go_needs_section(const struct elf_image *image, const struct elf_section *section);

#endif
