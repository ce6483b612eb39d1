/* Where the bytes of a variable are: in memory, or gathered from pieces. */
#ifndef UNWIND_VARIABLES_VALUE_H
#define UNWIND_VARIABLES_VALUE_H

#include "unwind/variables/thread.h"

#define GATHERED_LIMIT 512

/* All zeroes is one that was optimized out. */
struct value {
	bool in_memory;
	uint64_t address;
	uint8_t bytes[GATHERED_LIMIT];
	uint8_t known[GATHERED_LIMIT]; /* the bits of each byte */
	uint8_t why[GATHERED_LIMIT];   /* enum absence, if it is another than OPTIMIZED_OUT */
};

/* Offsets and sizes of pieces are in bits. */
void value_put(struct value *value, uint64_t offset, const uint8_t *bytes, uint64_t skipped,
	       uint64_t size);
void value_put_absence(struct value *value, uint64_t offset, uint64_t size, enum absence absence);

enum absence value_read(const struct value *value, const struct live_thread *thread,
			uint64_t offset, size_t size, void *out);
/* Up to 64 bits. */
enum absence value_read_bits(const struct value *value, const struct live_thread *thread,
			     uint64_t offset, uint64_t size, uint64_t *bits);

#endif
