/* Reads the assembler operands of a USDT note, piece by piece. Each function says whether it could.
 */
#ifndef CAPTURE_ARCH_OPERANDS_H
#define CAPTURE_ARCH_OPERANDS_H

#include "formats/machine/registers.h"

#include <linux/types.h>

/* Finds how far a symbol lies from a probe, in addresses. */
typedef bool symbol_distance(void *context, const char *name, int64_t *distance);

struct operands {
	const char *at;
	symbol_distance *find;
	void *context;
};

bool operands_take(struct operands *parser, const char *text);
/* Adds it to *number. */
bool operands_take_number(struct operands *parser, __s64 *number);
/* The same after any "#". */
bool operands_take_constant(struct operands *parser, __s64 *number);
/* By any of its names on a machine. */
bool operands_take_register(struct operands *parser, const struct machine *machine,
			    uint8_t *number);
bool operands_take_name(struct operands *parser, char name[static 256]);

#endif
