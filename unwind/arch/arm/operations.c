#include "unwind/arch/arm/operations.h"

#define WORD 4

void arm_clobber(struct instruction *instruction, uint8_t number)
{
	if (number == ARM_PC)
		instruction->flow = FLOW_COMPUTED;
	else
		instruction->clobbers |= BIT(number);
}

void arm_constant(struct instruction *instruction, uint8_t to, uint32_t value)
{
	if (to == ARM_PC)
		arm_clobber(instruction, to);
	else
		instruction_add(instruction, EFFECT_CONSTANT, to, 0, (int32_t)value);
}

void arm_return(struct instruction *instruction, uint8_t through)
{
	if (through != ARM_LINK)
		instruction_add(instruction, EFFECT_ADD, ARM_LINK, through, 0);
	instruction->flow = FLOW_RETURN;
}

/* Only the kernel's helpers are reached by a subtraction, and that is a tail call. */
void arm_sum(struct instruction *instruction, uint8_t to, uint8_t from, uint32_t amount)
{
	if (to == ARM_PC && from != ARM_PC && (from == ARM_LINK ? !amount : (int32_t)amount < 0))
		arm_return(instruction, ARM_LINK);
	else if (to == ARM_PC || from == ARM_PC)
		arm_clobber(instruction, to);
	else
		instruction_add(instruction, EFFECT_ADD, to, from, (int32_t)amount);
}

void arm_scaled_sum(struct instruction *instruction, uint8_t to, uint8_t from, uint8_t index,
		    uint32_t factor)
{
	if (to == ARM_PC || from == ARM_PC || index == ARM_PC) {
		arm_clobber(instruction, to);
		return;
	}
	instruction_add(instruction, EFFECT_ADD_SCALED, to, from, (int32_t)factor);
	instruction->effects[0].index = index;
}

void arm_shift(struct instruction *instruction, uint8_t to, uint8_t from, uint32_t shift)
{
	if (!shift)
		arm_sum(instruction, to, from, 0);
	else if (to == ARM_PC)
		arm_clobber(instruction, to);
	else
		instruction_add(instruction, EFFECT_SCALE, to, from, (int32_t)(1U << shift));
}

/* The PLT and veneers go through ip or a literal. The PLT's header has pushed lr to use that. */
static void load_pc(struct instruction *instruction, struct arm_transfer transfer)
{
	bool is_header = transfer.base == ARM_LINK && transfer.writes_back;

	if (transfer.is_indexed) {
		instruction->flow = FLOW_COMPUTED;
	} else if (is_header || (transfer.base == ARM_SP && transfer.after)) {
		instruction_add(instruction, EFFECT_LOAD, ARM_LINK, ARM_SP, 0);
		instruction_add(instruction, EFFECT_ADD, ARM_SP, ARM_SP,
				is_header ? WORD : transfer.offset);
		instruction->flow = FLOW_RETURN;
	} else {
		instruction->flow = transfer.base == ARM_IP || transfer.base == ARM_PC
					    ? FLOW_RETURN
					    : FLOW_COMPUTED;
	}
}

void arm_transfer(struct instruction *instruction, const struct code_window *code,
		  struct arm_transfer transfer)
{
	bool is_known = transfer.is_word && (!transfer.is_indexed || transfer.after);

	if (transfer.is_load && transfer.data[0] == ARM_PC) {
		if (transfer.is_word) /* or else a prefetch */
			load_pc(instruction, transfer);
		return;
	}
	for (uint8_t i = 0; i < transfer.count; i++) {
		uint8_t data = transfer.data[i] & 15;
		int32_t offset = (transfer.after ? 0 : transfer.offset) + WORD * i;

		if (!is_known ||
		    (transfer.is_load && data == transfer.base && i + 1 < transfer.count))
			instruction->clobbers |= transfer.is_load ? BIT(data) : 0;
		else if (transfer.base == ARM_PC && transfer.is_load)
			arm_constant(instruction, data,
				     window_read(code, arm_literal_base(code) + offset, WORD));
		else
			instruction_add(instruction, transfer.is_load ? EFFECT_LOAD : EFFECT_STORE,
					data, transfer.base, offset);
	}
	if (transfer.writes_back && transfer.is_indexed)
		instruction->clobbers |= BIT(transfer.base);
	else if (transfer.writes_back)
		instruction_add(instruction, EFFECT_ADD, transfer.base, transfer.base,
				transfer.offset);
}

void arm_block(struct instruction *instruction, struct arm_block block)
{
	int32_t size = WORD * (int32_t)count_bits(block.list);
	int32_t lowest = block.upwards ? block.before * WORD : !block.before * WORD - size;

	instruction->effects[instruction->effect_count++] =
		(struct effect){.kind = block.is_load ? EFFECT_LOAD_LIST : EFFECT_STORE_LIST,
				.base = block.base,
				.list = block.list,
				.amount = lowest};
	if (block.writes_back && !(block.is_load && (block.list & BIT(block.base))))
		instruction_add(instruction, EFFECT_ADD, block.base, block.base,
				block.upwards ? size : -size);
	if (!block.is_load || !(block.list & BIT(ARM_PC)))
		return;
	if (block.base == ARM_SP || block.base == ARM_FP)
		arm_return(instruction, ARM_PC);
	else
		instruction->flow = FLOW_STOP;
}

void arm_coprocessor(struct instruction *instruction, uint32_t word)
{
	uint8_t base = field(word, 16, 4), data = field(word, 12, 4);
	bool is_load = field(word, 20, 1);

	if (field(word, 21, 7) == 0x62) /* a move of two registers */
		instruction->clobbers |= is_load ? BIT(base) | BIT(data) : 0;
	else if (field(word, 25, 3) == 6 && field(word, 21, 1))
		instruction_add(instruction, EFFECT_ADD, base, base,
				(field(word, 23, 1) ? WORD : -WORD) * (int32_t)field(word, 0, 8));
	else if (field(word, 24, 4) == 14 && field(word, 4, 1) && is_load)
		instruction->clobbers |= BIT(data);
}

void arm_jump(struct instruction *instruction, enum flow flow, const struct code_window *code,
	      int32_t distance)
{
	instruction->flow = flow;
	instruction->target =
		(uint32_t)(code->address + (arm_is_thumb(code) ? 4 : 8) + (uint32_t)distance);
}
