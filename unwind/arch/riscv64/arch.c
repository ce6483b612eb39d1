/* 64-bit RISC-V's decoder, calling convention and hooks. */
#include "formats/machine/numbers.h"
#include "unwind/walk/guesses.h"

/* RV64 with the compressed instructions, by opcode. Capstone 4 has none of it. */

#define NOP 0x13
#define ECALL 0x73
#define DOUBLEWORD 3 /* the width of a load or store */
#define RUN_LIMIT 64

static void clobber(struct instruction *instruction, uint8_t number)
{
	instruction->clobbers |= number ? BIT(number) : 0;
}

static void add_sum(struct instruction *instruction, uint8_t to, uint8_t from, int32_t amount)
{
	if (to)
		instruction_add(instruction, from ? EFFECT_ADD : EFFECT_CONSTANT, to, from, amount);
}

static void add_registers(struct instruction *instruction, uint8_t to, uint8_t from, uint8_t index,
			  int32_t sign)
{
	if (!to || !from || !index) {
		clobber(instruction, to);
		return;
	}
	instruction_add(instruction, EFFECT_ADD_SCALED, to, from, sign);
	instruction->effects[0].index = index;
}

static void set_flow(struct instruction *instruction, enum flow flow,
		     const struct code_window *code, int64_t distance)
{
	instruction->flow = flow;
	instruction->target = code->address + (uint64_t)distance;
}

/* A PLT entry links t1. Any other link register is for helpers that change the caller's frame. */
static void decode_register_jump(uint8_t link, uint8_t through, struct instruction *instruction)
{
	if (link)
		instruction->flow = link == RISCV_RA   ? FLOW_CALL
				    : link == RISCV_T1 ? FLOW_RETURN
						       : FLOW_STOP;
	else
		instruction->flow = through == RISCV_RA ? FLOW_RETURN : FLOW_COMPUTED;
}

static void decode_far_jump(uint32_t word, const struct code_window *code,
			    struct instruction *instruction)
{
	uint32_t before = window_read(code, -4, 4), through = field(word, 15, 5);

	decode_register_jump(field(word, 7, 5), through, instruction);
	if (field(before, 0, 12) == (through << 7 | OPCODE_AUIPC) && instruction->flow != FLOW_STOP)
		set_flow(instruction, instruction->flow == FLOW_CALL ? FLOW_CALL : FLOW_JUMP, code,
			 (int64_t)(int32_t)(before & ~0xfffU) + signed_field(word, 20, 12) - 4);
}

/* Comparisons, conversions and moves to a general register. */
static bool float_writes_general(uint32_t word)
{
	return word >> 27 == 0x14 || word >> 27 == 0x18 || word >> 27 == 0x1c;
}

static void decode_long(uint32_t word, const struct code_window *code,
			struct instruction *instruction)
{
	uint8_t to = field(word, 7, 5), from = field(word, 15, 5), second = field(word, 20, 5);
	uint32_t function = field(word, 12, 3);

	switch (field(word, 0, 7)) {
	case OPCODE_LOAD:
		if (function == DOUBLEWORD && to)
			instruction_add(instruction, EFFECT_LOAD, to, from,
					signed_field(word, 20, 12));
		else
			clobber(instruction, to);
		break;
	case OPCODE_STORE:
		if (function == DOUBLEWORD)
			instruction_add(instruction, EFFECT_STORE, second, from,
					signed_field(word, 25, 7) * 32 + to);
		break;
	case OPCODE_IMMEDIATE:
	case OPCODE_IMMEDIATE_32:
		if (function)
			clobber(instruction, to);
		else
			add_sum(instruction, to, from, signed_field(word, 20, 12));
		instruction->flow = word == NOP ? FLOW_PADDING : FLOW_NEXT;
		break;
	case OPCODE_LUI:
		add_sum(instruction, to, RISCV_ZERO, (int32_t)(word & ~0xfffU));
		break;
	case OPCODE_REGISTER:
		add_registers(instruction, to, (word & 0xbe007000) ? RISCV_ZERO : from, second,
			      field(word, 30, 1) ? -1 : 1);
		break;
	case OPCODE_BRANCH:
		set_flow(instruction, FLOW_BRANCH, code,
			 gather(word, 31, "mkjihgf.............edcbl", true));
		break;
	case OPCODE_JAL:
		set_flow(instruction,
			 !to		  ? FLOW_JUMP
			 : to == RISCV_RA ? FLOW_CALL
					  : FLOW_STOP,
			 code, gather(word, 31, "ukjihgfedcbltsrqponm", true));
		break;
	case OPCODE_JALR:
		decode_far_jump(word, code, instruction);
		break;
	case OPCODE_SYSTEM:
		clobber(instruction, to);
		if (!function)
			instruction->flow = word == ECALL ? FLOW_SYSCALL : FLOW_STOP;
		break;
	case OPCODE_FLOAT:
		clobber(instruction, float_writes_general(word) ? to : RISCV_ZERO);
		break;
	case OPCODE_VECTOR: /* setting the length, or taking a scalar out */
		if (function == 7 || (function == 2 && word >> 26 == 0x10))
			clobber(instruction, to);
		break;
	case OPCODE_AUIPC:
	case OPCODE_ATOMIC:
	case OPCODE_REGISTER_32:
		clobber(instruction, to);
		break;
	default:
		break;
	}
}

static void decode_short_registers(uint32_t half, struct instruction *instruction)
{
	uint8_t to = field(half, 7, 5), from = field(half, 2, 5);
	bool is_second = field(half, 12, 1);

	if (from && is_second)
		add_registers(instruction, to, to, from, 1);
	else if (from)
		add_sum(instruction, to, from, 0);
	else if (to)
		decode_register_jump(is_second ? RISCV_RA : RISCV_ZERO, to, instruction);
	else
		instruction->flow = FLOW_STOP;
}

static void decode_short(uint32_t half, const struct code_window *code,
			 struct instruction *instruction)
{
	uint8_t to = field(half, 7, 5), high = 8 + field(half, 7, 3), low = 8 + field(half, 2, 3);
	int32_t small = gather(half, 12, "f.....edcba", true);

	/* In octal: the quadrant, and then the function. */
	switch (field(half, 0, 2) << 3 | field(half, 13, 3)) {
	case 000:
		add_sum(instruction, low, RISCV_SP, gather(half, 12, "fejihgcd", false));
		instruction->flow = half ? FLOW_NEXT : FLOW_STOP;
		break;
	case 002:
	case 004:
		clobber(instruction, field(half, 11, 5) == 0x11 ? RISCV_ZERO : low);
		break;
	case 003:
	case 007:
		instruction_add(instruction, half >> 15 ? EFFECT_STORE : EFFECT_LOAD, low, high,
				gather(half, 12, "fed...hg", false));
		break;
	case 010:
	case 011:
		add_sum(instruction, to, to, small);
		instruction->flow = to ? FLOW_NEXT : FLOW_PADDING;
		break;
	case 012:
		add_sum(instruction, to, RISCV_ZERO, small);
		break;
	case 013:
		if (to == RISCV_SP)
			add_sum(instruction, to, to, gather(half, 12, "j.....egihf", true));
		else
			add_sum(instruction, to, RISCV_ZERO, small * 4096);
		break;
	case 014:
		clobber(instruction, high);
		break;
	case 015:
		set_flow(instruction, FLOW_JUMP, code, gather(half, 12, "lejikghdcbf", true));
		break;
	case 016:
	case 017:
		set_flow(instruction, FLOW_BRANCH, code, gather(half, 12, "ied...hgcbf", true));
		break;
	case 020:
	case 022:
		clobber(instruction, to);
		break;
	case 023:
		instruction_add(instruction, EFFECT_LOAD, to, RISCV_SP,
				gather(half, 12, "f.....edihg", false));
		break;
	case 024:
		decode_short_registers(half, instruction);
		break;
	case 027:
		instruction_add(instruction, EFFECT_STORE, field(half, 2, 5), RISCV_SP,
				gather(half, 12, "fedihg", false));
		break;
	default:
		break;
	}
}

static bool starts_long(uint32_t half)
{
	return field(half, 0, 2) == 3;
}

static void decode(void *state, const struct code_window *code, struct instruction *instruction)
{
	uint32_t half = window_read(code, 0, 2);
	uint8_t size = starts_long(half) ? 4 : 2;

	(void)state;
	if (code->end - code->at < size || code->address % 2)
		return;
	instruction->size = size;
	instruction->flow = FLOW_NEXT;
	if (starts_long(half))
		decode_long(window_read(code, 0, 4), code, instruction);
	else
		decode_short(half, code, instruction);
}

static bool follows_call(const struct code_window *code)
{
	uint32_t word = window_read(code, -4, 4), half = word >> 16;

	/* Any link register will do: the helpers that save registers link t0. */
	return ((half & 0xf07f) == 0x9002 && field(half, 7, 5)) ||
	       ((word & 0x77) == OPCODE_JALR && field(word, 7, 5));
}

/* A half that can't start a long instruction ends one of either size, so the count from there
 * tells. */
static size_t size_before(const struct code_window *code)
{
	int run = 0;

	while (run < RUN_LIMIT && starts_long(window_read(code, -4 - 2 * run, 2)))
		run++;
	return code->at - code->start < 2 ? 0 : run % 2 ? 4 : 2;
}

static const struct decoder riscv64_decoder = {
	.decode = decode, .follows_call = follows_call, .size_before = size_before};

/* RISC-V's calling convention, as hooks of struct arch. */

#define WORD 8
#define ARGUMENT_REGISTERS 8 /* of each kind */
#define FIRST_FLOAT_ARGUMENT 10

/* One or two numbers, not both whole, each go in a register of their kind while there is one. */
static bool pass_by_leaves(struct passing *passing, const struct shape *shape,
			   struct passed *passed)
{
	const struct machine *machine = &machine_riscv64;
	size_t floats = 0, count = shape->leaf_count;

	if (shape->needs_address || count > 2 || !(passing->file_flags & EF_RISCV_FLOAT_ABI) ||
	    (count == 2 && shape->leaves[0].offset == shape->leaves[1].offset))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (shape->leaves[i].size > WORD)
			return false;
		floats += shape->leaves[i].is_float;
	}
	if (!floats || passing->vectors + floats > ARGUMENT_REGISTERS ||
	    passing->generals + count - floats > ARGUMENT_REGISTERS)
		return false;
	for (const struct shape_leaf *leaf = shape->leaves; leaf < shape->leaves + count; leaf++)
		passed->pieces[passed->piece_count++] = (struct passed_piece){
			leaf->offset, leaf->size,
			leaf->is_float
				? machine->vectors.first + FIRST_FLOAT_ARGUMENT + passing->vectors++
				: machine->arguments.numbers[passing->generals++]};
	return true;
}

static void riscv64_pass_result(struct passing *passing, const struct shape *shape)
{
	passing->generals += shape->needs_address || shape->size > 2 * WORD;
}

static void riscv64_pass_argument(struct passing *passing, const struct shape *shape,
				  struct passed *passed)
{
	*passed = (struct passed){0};
	if (pass_by_leaves(passing, shape, passed))
		return;
	passed->by_address = shape->needs_address || shape->size > 2 * WORD;

	uint64_t size = passed->by_address ? WORD : shape->size;

	if (passing->generals < ARGUMENT_REGISTERS)
		pass_in_words(passing, machine_riscv64.arguments.numbers, ARGUMENT_REGISTERS, WORD,
			      size, passed);
	else
		pass_on_stack(passing, size,
			      !passed->by_address && shape->alignment > WORD ? 2 * WORD : WORD,
			      passed);
}

#define PLT_ENTRY_SIZE 16

/* auipc t3, page; ld t3, offset(t3) */
static bool read_plt_stub(struct cursor code, uint64_t address, struct plt_stub *stub)
{
	uint32_t page = cursor_u32(&code), load = cursor_u32(&code);

	*stub = (struct plt_stub){.target = address + (uint64_t)(int32_t)(page & ~0xfffU) +
					    (uint64_t)signed_field(load, 20, 12),
				  .size = PLT_ENTRY_SIZE,
				  .stride = PLT_ENTRY_SIZE};
	return field(page, 0, 12) == 0xe17 && field(load, 0, 20) == 0xe3e03;
}

static const struct trampoline trampolines[] = {
	/* li a7, SYS_rt_sigreturn; ecall */
	{"\x93\x08\xb0\x08\x73\0\0\0", 8, .last = 4},
	{0},
};

const struct arch arch_riscv64 = {
	.machine = &machine_riscv64,
	.decoder = &riscv64_decoder,
	.trampolines = trampolines,
	.coroutine_end = "\x82\x94\x4a\x85\x63", /* jalr s1; mv a0, s2; beqz */
	.coroutine_end_size = 5,
	.coroutine_call_size = 2,
	.read_plt_stub = read_plt_stub,
	.plt_alignment = PLT_ENTRY_SIZE,
	.step_without_rule = guess_in_generated_code,
	.pass_result = riscv64_pass_result,
	.pass_argument = riscv64_pass_argument,
};
