#include "capture/code/instruction.h"
#include "formats/machine/numbers.h"

/* What an auipc and the instruction after it, so many words on, add up to; or 0. */
static uint64_t sum_of_pair(const struct code_place *place, uint64_t address, int64_t at)
{
	const uint32_t upper = word_near(place, at - 1), lower = word_near(place, at);

	if ((upper & 0x7f) != OPCODE_AUIPC || (upper >> 7 & 31) != (lower >> 15 & 31))
		return 0;
	return address + 4 * (uint64_t)(at - 1) + sign_extended(upper & ~0xfffU, 32) +
	       sign_extended(lower >> 20, 12);
}

static void jump_through(const struct code_place *place, uint8_t number, bool links,
			 struct decoded *instruction)
{
	instruction->control = links				? CONTROL_CALL
			       : number == place->machine->link ? CONTROL_RETURN
								: CONTROL_COMPUTED;
	instruction->destination = destination_in(place->machine, number);
	if ((word_near(place, -1) & 0xfff) == (OPCODE_LOAD | (uint32_t)number << 7))
		instruction->slot = sum_of_pair(place, instruction->address, -1);
}

static void decode_compressed(const struct code_place *place, uint16_t half,
			      struct decoded *instruction)
{
	const uint16_t kind = half & 0xe003;

	if (!half || half == 0x9002) {
		instruction->control = CONTROL_TRAP;
	} else if (kind == 0xa001) {
		instruction->control = CONTROL_JUMP;
		instruction->target = instruction->address + gather(half, 12, "lejikghdcbf", true);
	} else if (kind == 0xc001 || kind == 0xe001) {
		instruction->control = CONTROL_BRANCH;
		instruction->target = instruction->address + gather(half, 12, "ied...hgcbf", true);
	} else if ((half & 0xe07f) == 0x8002) {
		jump_through(place, half >> 7 & 31, half & 0x1000, instruction);
	}
}

static void decode_whole(const struct code_place *place, uint32_t word, struct decoded *instruction)
{
	const uint8_t result = word >> 7 & 31;
	const bool links = result && result != RISCV_T1; /* as a PLT entry's jump has */

	switch (word & 0x7f) {
	case OPCODE_JAL:
		instruction->target =
			instruction->address + gather(word, 31, "ukjihgfedcbltsrqponm", true);
		instruction->control = result ? CONTROL_CALL : CONTROL_JUMP;
		break;
	case OPCODE_BRANCH:
		instruction->target =
			instruction->address + gather(word, 31, "mkjihgf.............edcbl", true);
		instruction->control = CONTROL_BRANCH;
		break;
	case OPCODE_JALR:
		jump_through(place, word >> 15 & 31, links, instruction);
		instruction->destination.offset = (__s64)sign_extended(word >> 20, 12);
		instruction->target = sum_of_pair(place, instruction->address, 0);
		if (instruction->target && !links)
			instruction->control = CONTROL_JUMP;
		break;
	case OPCODE_LOAD:
	case OPCODE_IMMEDIATE:
		instruction->reference = sum_of_pair(place, instruction->address, 0);
		break;
	case OPCODE_SYSTEM:
	case OPCODE_FENCE:
	case OPCODE_ATOMIC:
		instruction->is_delicate = true;
		break;
	default:
		break;
	}
}

void decode_riscv64(const struct code_place *place, struct decoded *instruction)
{
	struct cursor code = place->bytes;
	const uint16_t half = cursor_u16(&code);
	const bool is_whole = (half & 3) == 3;

	instruction->size = 2;
	if (is_whole)
		cursor_u16(&code);
	if (code.failed || instruction->address % 2 || (half & 0x1f) == 0x1f)
		return;
	instruction->size = is_whole ? 4 : 2;
	instruction->control = CONTROL_NEXT;
	if (is_whole)
		decode_whole(place, word_near(place, 0), instruction);
	else
		decode_compressed(place, half, instruction);
	instruction->is_delicate |= instruction->control == CONTROL_TRAP;
}
