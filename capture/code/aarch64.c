#include "capture/code/instruction.h"

#define BR 0xd61f0000
#define BLR 0xd63f0000
#define RET 0xd65f0000
#define ANY_REGISTER 0xfffffc1f

static uint64_t relative(const struct decoded *instruction, uint32_t words, unsigned width)
{
	return instruction->address + 4 * sign_extended(words, width);
}

static uint64_t distance_of_adr(uint32_t word)
{
	return sign_extended((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
}

/* By "adrp; ldr", and in a PLT entry an add, just before the jump through a register. */
static uint64_t slot_before(const struct code_place *place, uint64_t address, uint8_t number)
{
	const int64_t at = (word_near(place, -1) & 0xffc003ff) == 0x91000210 ? -2 : -1;
	const uint32_t load = word_near(place, at), page = word_near(place, at - 1);

	if ((load & 0xffc0001f) != (0xf9400000 | number) ||
	    (page & 0x9f00001f) != (0x90000000 | (load >> 5 & 31)))
		return 0;
	return ((address + 4 * (uint64_t)(at - 1)) & ~UINT64_C(0xfff)) +
	       (distance_of_adr(page) << 12) + 8 * (uint64_t)(load >> 10 & 0xfff);
}

/* The kernel can't probe the forms that check a signature. */
static void decode_by_register(const struct code_place *place, uint32_t word,
			       struct decoded *instruction)
{
	static const enum control controls[] = {CONTROL_COMPUTED, CONTROL_CALL, CONTROL_RETURN};
	const uint8_t kind = word >> 21 & 7, number = word >> 5 & 31;
	const uint32_t plain = word & ANY_REGISTER;

	instruction->control = kind < ARRAY_SIZE(controls) ? controls[kind] : CONTROL_TRAP;
	instruction->is_delicate = plain != BR && plain != BLR && plain != RET;
	instruction->destination =
		destination_in(place->machine, number == 31 ? place->machine->link : number);
	instruction->slot = slot_before(place, instruction->address, number);
}

void decode_aarch64(const struct code_place *place, struct decoded *instruction)
{
	const uint32_t word = word_near(place, 0);

	instruction->size = 4;
	if (cursor_left(&place->bytes) < 4 || instruction->address % 4)
		return;
	instruction->control = CONTROL_NEXT;
	if ((word & 0x7c000000) == 0x14000000) {
		instruction->control = word >> 31 ? CONTROL_CALL : CONTROL_JUMP;
		instruction->target = relative(instruction, word, 26);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
		instruction->control = CONTROL_BRANCH;
		instruction->target = relative(instruction, word >> 5,
					       (word & 0x7e000000) == 0x36000000 ? 14 : 19);
	} else if ((word & 0xfe000000) == 0xd6000000) {
		decode_by_register(place, word, instruction);
	} else if ((word & 0x3b000000) == 0x18000000) {
		instruction->reference = relative(instruction, word >> 5, 19);
	} else if ((word & 0x9f000000) == 0x10000000) {
		const uint64_t distance = distance_of_adr(word);

		/* A switch counts from the first of its cases. */
		if ((word_near(place, (int64_t)distance / 4 - 1) & ANY_REGISTER) != BR)
			instruction->reference = instruction->address + distance;
	} else if (!(word >> 16) || (word & 0xffe0001f) == 0xd4200000) {
		instruction->control = CONTROL_TRAP;
	}
	/* Exceptions, and exclusive loads and stores. */
	instruction->is_delicate |= instruction->control == CONTROL_TRAP || word >> 24 == 0xd4 ||
				    (word & 0x3f000000) == 0x08000000;
}
