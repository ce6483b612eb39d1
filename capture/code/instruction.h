/*
 * Where an instruction ends and where it leads, which is all that placing probes needs. Capstone 4
 * would add 1.7 MB to a static recorder, and can't read the C library's AVX-512 code.
 */
#ifndef CAPTURE_CODE_INSTRUCTION_H
#define CAPTURE_CODE_INSTRUCTION_H

#include "bpf/wire.h"
#include "formats/base/cursor.h"
#include "formats/machine/machine.h"

enum control {
	CONTROL_INVALID, /* the bytes are no instruction, and the size is the least there is */
	CONTROL_TRAP,
	CONTROL_NEXT,
	CONTROL_CALL,	  /* of `target`, or of `destination` if that is 0 */
	CONTROL_BRANCH,	  /* to `target`, or on */
	CONTROL_JUMP,	  /* to `target` */
	CONTROL_COMPUTED, /* to `destination`: a switch, or a tail call */
	CONTROL_RETURN,	  /* to `destination` */
};

struct decoded {
	uint64_t address;
	uint8_t size;
	enum control control;
	uint64_t target;
	struct wire_argument destination; /* with DWARF's numbers for registers */
	uint64_t slot;			  /* that `destination` is read from, if fixed; or 0 */
	uint64_t reference;		  /* an address that it takes as data, or may; or 0 */
	bool is_delicate;		  /* that, or the kernel may refuse one */
	bool is_harmful;		  /* a probe on it would change what the program does */
	bool only_uses_vectors;		  /* it changes no general register */
};

/* An instruction, with as much of the code around it as there is. */
struct code_place {
	const struct machine *machine;
	struct cursor bytes;
	size_t bytes_before;
	bool is_fixed; /* the program isn't position-independent */
	uint64_t got;  /* from which i386 counts its slots */
};

/* Each fills in an instruction that has only its address. */
void decode_x86(const struct code_place *place, struct decoded *instruction);
void decode_aarch64(const struct code_place *place, struct decoded *instruction);
void decode_riscv64(const struct code_place *place, struct decoded *instruction);

static inline uint64_t decoded_end(const struct decoded *instruction)
{
	return instruction->address + instruction->size;
}

static inline struct wire_argument destination_in(const struct machine *machine, uint8_t number)
{
	return (struct wire_argument){
		.base = number, .index = WIRE_NO_REGISTER, .size = machine->word_size};
}

/* The word that lies so many words on from the instruction, or 0. */
static inline uint32_t word_near(const struct code_place *place, int64_t words)
{
	int64_t distance = 4 * words;

	return distance >= -(int64_t)place->bytes_before &&
			       distance + 4 <= (int64_t)cursor_left(&place->bytes)
		       ? load_u32(place->bytes.at + distance)
		       : 0;
}

static inline uint64_t sign_extended(uint64_t value, unsigned width)
{
	const unsigned unused = (64 - width) % 64;

	return (uint64_t)((int64_t)(value << unused) >> unused);
}

#endif
