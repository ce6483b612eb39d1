/* Runs the steps of a recipe. */
#ifndef BPF_RUNTIMES_RECIPE_H
#define BPF_RUNTIMES_RECIPE_H

#include "bpf/stacks.h"
#include "bpf/wire_recipe.h"

/* A read costs much the same whatever its size, and a recipe's words lie close together. */
#define LINE_SIZE 256
#define LINE_COUNT 64

/* All that is too large for the stack. */
struct workbench {
	__u64 users;
	__u64 registers[WIRE_RECIPE_REGISTERS], earlier[WIRE_RECIPE_REGISTERS];
	__u64 salt; /* of the keys of objects */
	__u64 digested[WIRE_DIGEST_LIMIT / sizeof(__u64) + 1];
	__u64 line_addresses[LINE_COUNT]; /* 0 at the start of each sample */
	__u8 lines[LINE_COUNT][LINE_SIZE];
	__u64 text[WIRE_TEXT_LIMIT / sizeof(__u64) + 1];
	__u64 object_size;
	struct wire_object object;
	struct wire_chain chain;
};

/* A fault is slow, so what can't be a pointer isn't tried. */
static __always_inline bool read_user(struct workbench *bench, void *to, __u64 size, __u64 address)
{
	if (address >= NULL_PAGES && !bpf_probe_read_user(to, size, (void *)address))
		return true;
	bench->registers[WIRE_FAILED] = 1;
	return false;
}

__noinline __u64 load_word(struct workbench *bench, __u64 address, __u64 size)
{
	__u64 word = 0, offset = address % LINE_SIZE,
	      slot = (address ^ address >> 6 ^ address >> 12) / LINE_SIZE % LINE_COUNT;

	if (!bench || size > sizeof(word))
		return 0;
	if (address & (size - 1) || address < NULL_PAGES) {
		read_user(bench, &word, size, address);
		return word;
	}
	barrier_var(offset);
	barrier_var(slot);
	offset &= LINE_SIZE - sizeof(word);
	slot %= LINE_COUNT;
	if (bench->line_addresses[slot] != (address & -LINE_SIZE)) {
		bench->line_addresses[slot] = 0;
		if (!read_user(bench, bench->lines[slot], LINE_SIZE, address & -LINE_SIZE))
			return 0;
		bench->line_addresses[slot] = address & -LINE_SIZE;
	}
	word = *(__u64 *)&bench->lines[slot][offset] >> 8 * (address % sizeof(word));
	return word & ~0ULL >> (64 - 8 * size);
}

/* Without its NUL. */
__noinline __u64 measure_text(struct workbench *bench, __u64 address)
{
	if (!bench)
		return 0;

	long size = bpf_probe_read_user_str(bench->text, WIRE_TEXT_LIMIT, (void *)address);

	bench->registers[WIRE_FAILED] |= size <= 0;
	return size <= 0 ? 0 : size - 1;
}

__noinline __u64 digest(struct workbench *bench, __u64 hash, __u64 address, __u64 size)
{
	__u64 kept = size < WIRE_DIGEST_LIMIT ? size : WIRE_DIGEST_LIMIT;

	barrier_var(kept);
	if (!bench || kept > WIRE_DIGEST_LIMIT)
		return 0;
	bench->digested[kept / sizeof(__u64)] = 0;
	read_user(bench, bench->digested, kept, address + size - kept);
	hash = wire_mix(hash, size);
	for (__u64 i = 0; i < WIRE_DIGEST_LIMIT / sizeof(__u64); i++) {
		__u64 end = kept;

		barrier_var(end);
		if (i * sizeof(__u64) >= end)
			break;
		hash = wire_mix(hash, bench->digested[i]);
	}
	return hash;
}

__noinline __u64 digest_text(struct workbench *bench, __u64 hash, __u64 address)
{
	__u64 size = measure_text(bench, address);

	barrier_var(size);
	if (!bench || size >= WIRE_TEXT_LIMIT)
		return 0;
	__builtin_memset((__u8 *)bench->text + size, 0, sizeof(__u64));
	for (__u64 i = 0; i < WIRE_TEXT_LIMIT / sizeof(__u64); i++) {
		__u64 end = size;

		barrier_var(end);
		if (i * sizeof(__u64) >= end)
			break;
		hash = wire_mix(hash, bench->text[i]);
	}
	return hash;
}

/* Adds the bytes at an address or, with `is_word`, the address itself. */
__noinline int add_piece(struct workbench *bench, __u64 address, __u64 size, __u64 is_word)
{
	if (!bench)
		return 0;

	__u64 at = bench->object_size;

	size = size < WIRE_PIECE_LIMIT ? size : WIRE_PIECE_LIMIT;
	barrier_var(size);
	barrier_var(at);
	if (at > WIRE_OBJECT_LIMIT || size > WIRE_PIECE_LIMIT)
		return 0;

	__u8 *piece = bench->object.pieces + at;
	__u32 stated = size;

	if (is_word)
		__builtin_memcpy(piece + sizeof(stated), &address, sizeof(address));
	else if (!read_user(bench, piece + sizeof(stated), size, address))
		stated = WIRE_PIECE_ABSENT;
	__builtin_memcpy(piece, &stated, sizeof(stated));
	bench->object_size = at + sizeof(stated) + (stated == WIRE_PIECE_ABSENT ? 0 : size);
	return 0;
}

/* Returns 0 to end the part. */
static __always_inline int run_step(struct workbench *bench, const struct wire_step *step)
{
	__u64 *registers = bench->registers;

	if (!registers[step->when % WIRE_RECIPE_REGISTERS] ||
	    registers[step->unless % WIRE_RECIPE_REGISTERS])
		return 1;

	__u64 *target = &registers[step->target % WIRE_RECIPE_REGISTERS];
	__u64 a = registers[step->a % WIRE_RECIPE_REGISTERS],
	      b = registers[step->b % WIRE_RECIPE_REGISTERS];
	__u64 sum = a + b * step->factor + step->constant;

	switch (step->operation) {
	case WIRE_SUM:
		*target = sum;
		return 1;
	case WIRE_LOAD:
		*target = load_word(bench, sum, step->size);
		return 1;
	case WIRE_PRODUCT:
		*target = a * b;
		return 1;
	case WIRE_BITS:
		*target = a >> (step->size & 63) & step->constant;
		return 1;
	case WIRE_EQUAL:
		*target = !sum;
		return 1;
	case WIRE_BELOW:
		*target = a < b + step->constant;
		return 1;
	case WIRE_MIX:
		*target = wire_mix(*target, a);
		return 1;
	case WIRE_DIGEST:
		*target = step->size ? digest_text(bench, *target, sum)
				     : digest(bench, *target, sum, b);
		return 1;
	case WIRE_KEEP:
		add_piece(bench, a, sizeof(a), true);
		return 1;
	case WIRE_COPY:
		add_piece(bench, sum, step->size ? measure_text(bench, sum) : b, false);
		return 1;
	default:
		return 0;
	}
}

__noinline int run_part(struct workbench *bench, const struct wire_recipe *recipe, __u64 part)
{
	if (!bench || !recipe || part >= WIRE_PART_COUNT)
		return 0;

	__u64 first = recipe->starts[part], count = recipe->starts[part + 1] - first;

	for (__u64 i = 0; i < WIRE_PART_LIMIT; i++) {
		__u64 end = count, index = first + i;

		barrier_var(end);
		barrier_var(index);
		if (i >= end || !run_step(bench, &recipe->steps[index % WIRE_STEP_LIMIT]))
			break;
	}
	return 0;
}

#endif
