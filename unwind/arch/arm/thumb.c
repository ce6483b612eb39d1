#include "unwind/arch/arm/operations.h"

#define RUN_LIMIT 64
#define IF_THEN_REACH 14 /* in bytes: itself, and three long instructions */

enum operation {
	ORR = 2, /* a move, without a first operand */
	ORN = 3,
	ADD = 8,
	SUB = 13,
};

static void decode_low_arithmetic(uint32_t half, struct instruction *instruction)
{
	uint8_t to = field(half, 0, 3), from = field(half, 3, 3), third = field(half, 6, 3);
	uint32_t sign = field(half, 9, 1) ? -1U : 1;

	if (!half)
		instruction->flow = FLOW_PADDING;
	else if (half >> 11 == 0)
		arm_shift(instruction, to, from, field(half, 6, 5));
	else if (half >> 11 != 3)
		arm_clobber(instruction, to);
	else if (field(half, 10, 1))
		arm_sum(instruction, to, from, sign * third);
	else
		arm_scaled_sum(instruction, to, from, third, sign);
}

/* Without Thumb-2, a return is a pop into a low register, perhaps a move of SP, and then this. */
static void decode_register_jump(uint8_t through, const struct code_window *code,
				 struct instruction *instruction)
{
	uint32_t before = window_read(code, -2, 2);

	if (before >> 7 == 0x160)
		before = window_read(code, -4, 2);
	if (through == ARM_PC)
		arm_jump(instruction, FLOW_JUMP, code, -THUMB_BIT);
	else if (through == ARM_LINK || (through < 4 && before == (0xbc00 | BIT(through))))
		arm_return(instruction, through);
	else
		instruction->flow = FLOW_COMPUTED;
}

static void decode_any_registers(uint32_t half, const struct code_window *code,
				 struct instruction *instruction)
{
	uint8_t to = field(half, 7, 1) << 3 | field(half, 0, 3), from = field(half, 3, 4);
	uint32_t operation = field(half, 8, 2);

	if (half == 0x46c0)
		instruction->flow = FLOW_PADDING;
	else if (operation == 0)
		arm_scaled_sum(instruction, to, to, from, 1);
	else if (operation == 2)
		arm_sum(instruction, to, from, 0);
	else if (operation == 3 && field(half, 7, 1))
		instruction->flow = FLOW_CALL;
	else if (operation == 3)
		decode_register_jump(from, code, instruction);
}

static void decode_miscellaneous(uint32_t half, const struct code_window *code,
				 struct instruction *instruction)
{
	bool is_pop = field(half, 11, 1);

	if (half >> 8 == 0xb0)
		arm_sum(instruction, ARM_SP, ARM_SP,
			field(half, 0, 7) * (field(half, 7, 1) ? -4U : 4));
	else if ((half & 0x0500) == 0x0100)
		arm_jump(instruction, FLOW_BRANCH, code,
			 (int32_t)(field(half, 9, 1) << 6 | field(half, 3, 5) << 1));
	else if ((half & 0x0600) == 0x0400)
		arm_block(instruction,
			  (struct arm_block){.list = field(half, 0, 8) |
						     field(half, 8, 1)
							     << (is_pop ? ARM_PC : ARM_LINK),
					     .base = ARM_SP,
					     .is_load = is_pop,
					     .upwards = is_pop,
					     .before = !is_pop,
					     .writes_back = true});
	else if ((half & 0x0700) == 0x0200)
		arm_clobber(instruction, field(half, 0, 3));
	else if (half >> 8 == 0xbe)
		instruction->flow = FLOW_STOP;
	else if (half == 0xbf00)
		instruction->flow = FLOW_PADDING;
}

static void add_word_transfer(uint8_t data, uint8_t base, uint32_t words, bool is_load,
			      const struct code_window *code, struct instruction *instruction)
{
	arm_transfer(instruction, code,
		     (struct arm_transfer){.data = {data},
					   .count = 1,
					   .base = base,
					   .offset = 4 * (int32_t)words,
					   .is_load = is_load,
					   .is_word = true});
}

static void decode_conditional_jump(uint32_t half, const struct code_window *code,
				    struct instruction *instruction)
{
	instruction->condition = arm_condition(field(half, 8, 4));
	if (instruction->condition)
		arm_jump(instruction, FLOW_JUMP, code, signed_field(half, 0, 8) * 2);
	else
		instruction->flow = field(half, 8, 1) ? FLOW_SYSCALL : FLOW_STOP;
}

static void decode_short(uint32_t half, const struct code_window *code,
			 struct instruction *instruction)
{
	uint8_t low = field(half, 0, 3), high = field(half, 8, 3);
	uint32_t byte = field(half, 0, 8);
	bool is_load = field(half, 11, 1);

	switch (half >> 11) {
	case 0 ... 3:
		decode_low_arithmetic(half, instruction);
		break;
	case 4:
		arm_constant(instruction, high, byte);
		break;
	case 6:
	case 7:
		arm_sum(instruction, high, high, half >> 11 == 6 ? byte : -byte);
		break;
	case 8:
		if (field(half, 10, 1))
			decode_any_registers(half, code, instruction);
		else if (field(half, 8, 2) != 2 || field(half, 6, 2) == 1) /* not a comparison */
			arm_clobber(instruction, low);
		break;
	case 9:
		add_word_transfer(high, ARM_PC, byte, true, code, instruction);
		break;
	case 10:
	case 11:
		instruction->clobbers = field(half, 9, 3) >= 3 ? BIT(low) : 0;
		break;
	case 12:
	case 13:
		add_word_transfer(low, field(half, 3, 3), field(half, 6, 5), is_load, code,
				  instruction);
		break;
	case 15:
	case 17:
		arm_clobber(instruction, low);
		break;
	case 18:
	case 19:
		add_word_transfer(high, ARM_SP, byte, is_load, code, instruction);
		break;
	case 20:
	case 21:
		arm_sum(instruction, high, half >> 11 == 20 ? ARM_PC : ARM_SP, 4 * byte);
		break;
	case 22:
	case 23:
		decode_miscellaneous(half, code, instruction);
		break;
	case 24:
	case 25:
		arm_block(instruction, (struct arm_block){.list = byte,
							  .base = high,
							  .is_load = is_load,
							  .upwards = true,
							  .writes_back = true});
		break;
	case 26:
	case 27:
		decode_conditional_jump(half, code, instruction);
		break;
	case 28:
		arm_jump(instruction, FLOW_JUMP, code, signed_field(half, 0, 11) * 2);
		break;
	default:
		break;
	}
}

/* Lists, pairs, exclusives and the jumps through a table. */
static void decode_multiple(uint32_t word, const struct code_window *code,
			    struct instruction *instruction)
{
	uint8_t base = field(word, 16, 4), first = field(word, 12, 4), second = field(word, 8, 4);
	bool is_load = field(word, 20, 1), writes_back = field(word, 21, 1);
	bool upwards = field(word, 23, 1), before = field(word, 24, 1);

	if (!field(word, 22, 1))
		arm_block(instruction, (struct arm_block){(uint16_t)word, base, is_load, upwards,
							  before, writes_back});
	else if (before || writes_back)
		arm_transfer(instruction, code,
			     (struct arm_transfer){.data = {first, second},
						   .count = 2,
						   .base = base,
						   .offset = (upwards ? 4 : -4) *
							     (int32_t)field(word, 0, 8),
						   .is_load = is_load,
						   .is_word = true,
						   .after = !before,
						   .writes_back = writes_back});
	else if (is_load && first == ARM_PC)
		instruction->flow = FLOW_COMPUTED;
	else if (is_load)
		instruction->clobbers = BIT(first) | BIT(second);
	else
		instruction->clobbers = BIT(upwards ? field(word, 0, 4) : second);
}

static uint32_t expand_immediate(uint32_t twelve)
{
	static const uint32_t patterns[] = {1, 0x00010001, 0x01000100, 0x01010101};

	return twelve >> 10 ? arm_rotate(0x80 | field(twelve, 0, 7), twelve >> 7)
			    : field(twelve, 0, 8) * patterns[twelve >> 8];
}

static void decode_immediate(uint32_t word, struct instruction *instruction)
{
	uint8_t to = field(word, 8, 4), from = field(word, 16, 4);
	uint32_t twelve = field(word, 26, 1) << 11 | field(word, 12, 3) << 8 | field(word, 0, 8);
	uint32_t operation = field(word, 21, 5), value = expand_immediate(twelve);

	if (to == ARM_PC) /* a comparison */
		return;
	if (operation == 0x10 || operation == 0x15) /* addw and subw */
		arm_sum(instruction, to, from, operation == 0x10 ? twelve : -twelve);
	else if (operation == 0x12) /* movw */
		arm_constant(instruction, to, from << 12 | twelve);
	else if (operation == ADD || operation == SUB)
		arm_sum(instruction, to, from, operation == ADD ? value : -value);
	else if ((operation == ORR || operation == ORN) && from == ARM_PC)
		arm_constant(instruction, to, operation == ORR ? value : ~value);
	else
		arm_clobber(instruction, to);
}

static void decode_shifted(uint32_t word, struct instruction *instruction)
{
	uint8_t to = field(word, 8, 4), from = field(word, 16, 4), second = field(word, 0, 4);
	uint32_t operation = field(word, 21, 4),
		 shift = field(word, 12, 3) << 2 | field(word, 6, 2);
	bool is_left = !field(word, 4, 2);

	if (to == ARM_PC)
		return;
	if (is_left && operation == ORR && from == ARM_PC)
		arm_shift(instruction, to, second, shift);
	else if (is_left && (operation == ADD || operation == SUB))
		arm_scaled_sum(instruction, to, from, second,
			       (operation == ADD ? 1 : -1U) << shift);
	else
		arm_clobber(instruction, to);
}

static void decode_control(uint32_t word, const struct code_window *code,
			   struct instruction *instruction)
{
	int32_t sign = signed_field(word, 26, 1), low = (int32_t)field(word, 0, 11) * 2;
	uint32_t first = field(word, 13, 1), second = field(word, 11, 1);
	bool links = field(word, 14, 1), stays_thumb = field(word, 12, 1);

	if (links || stays_thumb) {
		uint32_t high = (~(first << 1 | second) ^ (uint32_t)sign) & 3;

		arm_jump(instruction, links ? FLOW_CALL : FLOW_JUMP, code,
			 sign * (1 << 24) + (int32_t)(high << 22 | field(word, 16, 10) << 12) +
				 low);
		instruction->target &= stays_thumb ? UINT32_MAX : ~3U;
	} else if (field(word, 23, 3) != 7) {
		arm_jump(instruction, FLOW_JUMP, code,
			 sign * (1 << 20) +
				 (int32_t)(second << 19 | first << 18 | field(word, 16, 6) << 12) +
				 low);
		instruction->condition = arm_condition(field(word, 22, 4));
	} else if (sign) {
		instruction->flow = FLOW_STOP;
	} else if (field(word, 21, 2) == 3) { /* mrs */
		instruction->clobbers = BIT(field(word, 8, 4));
	} else if (word == 0xf3af8000) {
		instruction->flow = FLOW_PADDING;
	}
}

static void decode_transfer(uint32_t word, const struct code_window *code,
			    struct instruction *instruction)
{
	struct arm_transfer transfer = {.data = {field(word, 12, 4)},
					.count = 1,
					.base = field(word, 16, 4),
					.offset = (int32_t)field(word, 0, 12),
					.is_load = field(word, 20, 1),
					.is_word = field(word, 21, 2) == 2};

	if (field(word, 24, 1) && !transfer.is_load) { /* of vectors */
		instruction->clobbers = field(word, 0, 4) == ARM_PC ? 0 : BIT(transfer.base);
		return;
	}
	if (transfer.base == ARM_PC) {
		transfer.offset *= field(word, 23, 1) ? 1 : -1;
	} else if (!field(word, 23, 1)) {
		transfer.is_indexed = !field(word, 11, 1);
		transfer.offset = (int32_t)field(word, 0, 8) * (field(word, 9, 1) ? 1 : -1);
		transfer.after = !transfer.is_indexed && !field(word, 10, 1);
		transfer.writes_back = !transfer.is_indexed && field(word, 8, 1);
	}
	arm_transfer(instruction, code, transfer);
}

static void decode_long(uint32_t word, const struct code_window *code,
			struct instruction *instruction)
{
	switch (word >> 25) {
	case 0x74:
		decode_multiple(word, code, instruction);
		break;
	case 0x75:
		decode_shifted(word, instruction);
		break;
	case 0x78 ... 0x7b:
		if (field(word, 15, 1))
			decode_control(word, code, instruction);
		else
			decode_immediate(word, instruction);
		break;
	case 0x7c:
		decode_transfer(word, code, instruction);
		break;
	case 0x7d: /* shifts, products and the like; a long product has two results */
		instruction->clobbers = BIT(field(word, 8, 4)) |
					(field(word, 23, 2) == 3 ? BIT(field(word, 12, 4)) : 0);
		break;
	default:
		arm_coprocessor(instruction, word);
	}
}

/*
 * A half that can't start a long instruction ends one of either size, so the count from there
 * tells. The upper half of a negative literal is taken for the end of its pool.
 */
bool thumb_is_second_half(const struct code_window *code, int64_t distance)
{
	int run = 0;

	for (; run < RUN_LIMIT; run++) {
		uint32_t half = window_read(code, distance - 2 - 2 * run, 2);

		if (half < THUMB_LONG || half >= 0xfff8)
			break;
	}
	return run % 2;
}

/* That of the IT instruction whose block the instruction is in, or 0. */
static uint8_t condition_in_block(const struct code_window *code)
{
	for (int64_t at = -2; at >= -IF_THEN_REACH; at -= 2) {
		uint32_t state = window_read(code, at, 2);

		if (state >> 8 != 0xbf || !field(state, 0, 4) || thumb_is_second_half(code, at))
			continue;
		for (at += 2; at < 0 && field(state, 0, 4);
		     at += window_read(code, at, 2) >= THUMB_LONG ? 4 : 2)
			state = (state & 0xe0) | field(state << 1, 0, 5);
		return !at && field(state, 0, 4) ? arm_condition(field(state, 4, 4)) : 0;
	}
	return 0;
}

void thumb_decode(const struct code_window *code, struct instruction *instruction)
{
	uint32_t word = thumb_read(code, 0);
	uint8_t size = word >> 16 >= THUMB_LONG ? 4 : 2;

	if (code->end - code->at < size)
		return;
	instruction->size = size;
	instruction->flow = FLOW_NEXT;
	if (size == 4)
		decode_long(word, code, instruction);
	else
		decode_short(word >> 16, code, instruction);
	instruction->condition = instruction->condition ?: condition_in_block(code);
}
