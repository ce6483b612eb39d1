#include "unwind/arch/arm/operations.h"

#define MOV_LINK_PC 0x01a0e00f

enum operation {
	SUB = 2,
	ADD = 4,
	FIRST_COMPARISON = 8,
	LAST_COMPARISON = 11,
	MOV = 13,
	MVN = 15,
};

static void decode_arithmetic(uint32_t word, struct instruction *instruction)
{
	uint32_t operation = field(word, 21, 4), shift = field(word, 7, 5);
	uint32_t sign = operation == SUB ? -1U : 1;
	uint8_t to = field(word, 12, 4), from = field(word, 16, 4), second = field(word, 0, 4);
	bool is_immediate = field(word, 25, 1), is_plain = is_immediate || !field(word, 4, 3);

	if (operation >= FIRST_COMPARISON && operation <= LAST_COMPARISON)
		return;
	if ((operation == MOV || operation == MVN) && is_immediate)
		arm_constant(instruction, to,
			     operation == MOV ? a32_immediate(word) : ~a32_immediate(word));
	else if (operation == MOV && is_plain)
		arm_shift(instruction, to, second, shift);
	else if ((operation == ADD || operation == SUB) && is_immediate)
		arm_sum(instruction, to, from, sign * a32_immediate(word));
	else if ((operation == ADD || operation == SUB) && is_plain)
		arm_scaled_sum(instruction, to, from, second, sign << shift);
	else
		arm_clobber(instruction, to);
}

static struct arm_transfer transfer_of(uint32_t word, uint32_t offset)
{
	uint8_t data = field(word, 12, 4);

	return (struct arm_transfer){.data = {data, data + 1},
				     .count = 1,
				     .base = field(word, 16, 4),
				     .offset = field(word, 23, 1) ? (int32_t)offset
								  : -(int32_t)offset,
				     .is_load = field(word, 20, 1),
				     .after = !field(word, 24, 1),
				     .writes_back = !field(word, 24, 1) || field(word, 21, 1)};
}

/* Halves, signed bytes and pairs. */
static void decode_extra_transfer(uint32_t word, const struct code_window *code,
				  struct instruction *instruction)
{
	struct arm_transfer transfer =
		transfer_of(word, field(word, 8, 4) << 4 | field(word, 0, 4));

	transfer.is_indexed = !field(word, 22, 1);
	if (!transfer.is_load && field(word, 6, 1)) {
		transfer.count = 2;
		transfer.is_word = true;
		transfer.is_load = !field(word, 5, 1);
	}
	arm_transfer(instruction, code, transfer);
}

static void decode_product(uint32_t word, bool is_long, struct instruction *instruction)
{
	instruction->clobbers = BIT(field(word, 16, 4)) | (is_long ? BIT(field(word, 12, 4)) : 0);
}

static void decode_register_jump(uint8_t through, const struct code_window *code,
				 struct instruction *instruction)
{
	uint32_t before = window_read(code, -4, 4);

	if (through == ARM_LINK || (before & 0x0fffffff) == (0x049d0004U | through << 12))
		arm_return(instruction, through);
	else
		instruction->flow = FLOW_COMPUTED;
}

/* What has the encodings of comparisons that set no flags. */
static void decode_special(uint32_t word, const struct code_window *code,
			   struct instruction *instruction)
{
	uint8_t to = field(word, 12, 4);

	if (field(word, 20, 8) == 0x30)
		arm_constant(instruction, to, field(word, 16, 4) << 12 | field(word, 0, 12));
	else if (field(word, 4, 24) == 0x12fff1)
		decode_register_jump(field(word, 0, 4), code, instruction);
	else if (field(word, 4, 24) == 0x12fff3)
		instruction->flow = FLOW_CALL;
	else if (field(word, 0, 28) == 0x0320f000)
		instruction->flow = FLOW_PADDING;
	else if (!field(word, 25, 1) && field(word, 4, 4) == 7)
		instruction->flow = FLOW_STOP;
	else if (!field(word, 25, 1) && field(word, 7, 1))
		decode_product(word, field(word, 21, 2) == 2, instruction);
	else if (to != ARM_PC)
		arm_clobber(instruction, to);
}

static void decode_data(uint32_t word, const struct code_window *code,
			struct instruction *instruction)
{
	if (field(word, 25, 1) || (word & 0x90) != 0x90) {
		if ((word & 0x01900000) == 0x01000000)
			decode_special(word, code, instruction);
		else if (word == 0xe1a00000)
			instruction->flow = FLOW_PADDING;
		else
			decode_arithmetic(word, instruction);
	} else if (field(word, 5, 2)) {
		decode_extra_transfer(word, code, instruction);
	} else if (field(word, 24, 1)) { /* exclusive */
		instruction->clobbers = (field(word, 20, 3) == 3 ? UINT64_C(3) : 1)
					<< field(word, 12, 4);
	} else {
		decode_product(word, field(word, 23, 1) || field(word, 21, 2) == 2, instruction);
	}
}

static void decode_transfer(uint32_t word, const struct code_window *code,
			    struct instruction *instruction)
{
	struct arm_transfer transfer = transfer_of(word, field(word, 0, 12));

	transfer.is_word = !field(word, 22, 1);
	transfer.is_indexed = field(word, 25, 1);
	if (!transfer.is_indexed || !field(word, 4, 1))
		arm_transfer(instruction, code, transfer);
	else if ((word & 0x0ff000f0) == 0x07f000f0)
		instruction->flow = FLOW_STOP;
	else if (field(word, 23, 2) == 2 || field(word, 20, 5) == 0x18)
		decode_product(word, field(word, 20, 5) == 0x14, instruction);
	else
		instruction->clobbers = BIT(field(word, 12, 4));
}

static void decode_unconditional(uint32_t word, const struct code_window *code,
				 struct instruction *instruction)
{
	if (field(word, 25, 3) == 5)
		arm_jump(instruction, FLOW_CALL, code,
			 signed_field(word, 0, 24) * 4 + (int32_t)field(word, 24, 1) * 2 +
				 THUMB_BIT);
	else if ((word & 0x0f100000) == 0x04000000 && field(word, 0, 4) != ARM_PC)
		instruction->clobbers =
			BIT(field(word, 16, 4)); /* the base of a vector's transfer */
}

static void decode_conditional(uint32_t word, const struct code_window *code,
			       struct instruction *instruction)
{
	switch (field(word, 25, 3)) {
	case 0:
	case 1:
		decode_data(word, code, instruction);
		break;
	case 2:
	case 3:
		decode_transfer(word, code, instruction);
		break;
	case 4:
		arm_block(instruction, (struct arm_block){.list = (uint16_t)word,
							  .base = field(word, 16, 4),
							  .is_load = field(word, 20, 1),
							  .upwards = field(word, 23, 1),
							  .before = field(word, 24, 1),
							  .writes_back = field(word, 21, 1)});
		break;
	case 5:
		arm_jump(instruction, field(word, 24, 1) ? FLOW_CALL : FLOW_JUMP, code,
			 signed_field(word, 0, 24) * 4);
		break;
	default:
		if (field(word, 24, 4) == 15)
			instruction->flow = FLOW_SYSCALL;
		else
			arm_coprocessor(instruction, word);
	}
}

void a32_decode(const struct code_window *code, struct instruction *instruction)
{
	uint32_t word = window_read(code, 0, 4);

	if (code->end - code->at < 4 || code->address % 4)
		return;
	instruction->size = 4;
	instruction->flow = word ? FLOW_NEXT : FLOW_STOP;
	instruction->condition = word ? arm_condition(word >> 28) : 0;
	if (word >> 28 == 15)
		decode_unconditional(word, code, instruction);
	else
		decode_conditional(word, code, instruction);
	/* That is how calls were made before there was blx. */
	if (field(window_read(code, -4, 4), 0, 28) == MOV_LINK_PC &&
	    (instruction->flow == FLOW_COMPUTED || instruction->flow == FLOW_RETURN))
		*instruction = (struct instruction){
			.size = 4, .flow = FLOW_CALL, .condition = instruction->condition};
}
