#include "unwind/variables/value.h"

#define GATHERED_BITS (8 * (uint64_t)GATHERED_LIMIT)

void value_put(struct value *value, uint64_t offset, const uint8_t *bytes, uint64_t skipped,
	       uint64_t size)
{
	for (uint64_t i = 0; i < size && offset < GATHERED_BITS; i++, offset++) {
		value->bytes[offset / 8] |= (bytes[(skipped + i) / 8] >> (skipped + i) % 8 & 1)
					    << offset % 8;
		value->known[offset / 8] |= BIT(offset % 8);
	}
}

void value_put_absence(struct value *value, uint64_t offset, uint64_t size, enum absence absence)
{
	for (uint64_t i = 0; i < size && offset < GATHERED_BITS; i++, offset++)
		value->why[offset / 8] = absence;
}

static enum absence read_byte(const struct value *value, const struct live_thread *thread,
			      uint64_t offset, uint8_t needed, uint8_t *byte)
{
	if (value->in_memory)
		return live_thread_read(thread, value->address + offset, 1, byte) ? PRESENT
										  : NOT_RECORDED;
	if (offset >= GATHERED_LIMIT)
		return UNSUPPORTED;
	*byte = value->bytes[offset];
	return needed & ~value->known[offset] ? value->why[offset] ?: OPTIMIZED_OUT : PRESENT;
}

enum absence value_read(const struct value *value, const struct live_thread *thread,
			uint64_t offset, size_t size, void *out)
{
	if (value->in_memory)
		return live_thread_read(thread, value->address + offset, size, out) == size
			       ? PRESENT
			       : NOT_RECORDED;
	for (size_t i = 0; i < size; i++)
		NEED(read_byte(value, thread, offset + i, UINT8_MAX, (uint8_t *)out + i));
	return PRESENT;
}

enum absence value_read_bits(const struct value *value, const struct live_thread *thread,
			     uint64_t offset, uint64_t size, uint64_t *bits)
{
	uint8_t byte;

	*bits = 0;
	if (size > 64)
		return UNSUPPORTED;
	for (uint64_t i = 0; i < size; i++, offset++) {
		NEED(read_byte(value, thread, offset / 8, BIT(offset % 8), &byte));
		*bits |= (uint64_t)(byte >> offset % 8 & 1) << i;
	}
	return PRESENT;
}
