/* aarch64's decoder, calling convention and hooks. */
#include "formats/machine/numbers.h"
#include "unwind/walk/guesses.h"

/*
 * A64, by the encoding groups of the Arm Architecture Reference Manual. Capstone 4 rejects the
 * atomic, pointer-authentication and SVE instructions that are all over current programs.
 */

#define NOP 0xd503201f
#define PLT_HEADER_PUSH 0xa9bf7bf0 /* stp x16, x30, [sp, #-16]! */

/* Number 31 is SP in some operands, and the zero register in these. */
static void clobber(struct instruction *instruction, uint32_t number)
{
	instruction->clobbers |= number == SP ? 0 : BIT(number);
}

static void set_flow(struct instruction *instruction, enum flow flow,
		     const struct code_window *code, int32_t words)
{
	instruction->flow = flow;
	instruction->target = code->address + (uint64_t)words * 4;
}

static bool in_plt_header(const struct code_window *code)
{
	return code->at - code->start >= 16 && load_u32(code->at - 16) == PLT_HEADER_PUSH;
}

static void decode_register_branch(uint32_t word, const struct code_window *code,
				   struct instruction *instruction)
{
	uint32_t operation = field(word, 21, 3), through = field(word, 5, 5);
	bool authenticated = field(word, 11, 1);

	if (operation == 1) {
		instruction->flow = FLOW_CALL;
	} else if (operation == 2 || (operation == 0 && through == LINK)) {
		if (!authenticated && through < LINK)
			instruction_add(instruction, EFFECT_ADD, LINK, through, 0);
		instruction->flow = FLOW_RETURN;
	} else if (operation == 0 && (through == 16 || through == 17)) {
		/* The ABI keeps these two for PLTs and veneers. The resolver pops what the header
		 * pushed. */
		if (in_plt_header(code))
			instruction_add(instruction, EFFECT_ADD, SP, SP, 16);
		instruction->flow = FLOW_RETURN;
	} else {
		instruction->flow = operation == 0 ? FLOW_COMPUTED : FLOW_STOP;
	}
}

static void decode_control(uint32_t word, const struct code_window *code,
			   struct instruction *instruction)
{
	if (field(word, 26, 5) == 0x05)
		set_flow(instruction, word >> 31 ? FLOW_CALL : FLOW_JUMP, code,
			 signed_field(word, 0, 26));
	else if (field(word, 25, 6) == 0x1a || word >> 24 == 0x54)
		set_flow(instruction, FLOW_BRANCH, code, signed_field(word, 5, 19));
	else if (field(word, 25, 6) == 0x1b)
		set_flow(instruction, FLOW_BRANCH, code, signed_field(word, 5, 14));
	else if (word >> 25 == 0x6b)
		decode_register_branch(word, code, instruction);
	else if (word >> 24 == 0xd4)
		instruction->flow = (word & 0xffe0001f) == 0xd4000001 ? FLOW_SYSCALL : FLOW_STOP;
	else if (word >> 21 == 0x6a9) /* mrs */
		clobber(instruction, field(word, 0, 5));
	else if (word == NOP)
		instruction->flow = FLOW_PADDING;
}

static void decode_immediate(uint32_t word, struct instruction *instruction)
{
	uint32_t to = field(word, 0, 5), group = field(word, 23, 3), operation = field(word, 29, 2);
	int32_t amount = (int32_t)field(word, 10, 12) << 12 * field(word, 22, 1);

	if (group == 2 && word >> 31 && !(operation & 1))
		instruction_add(instruction, EFFECT_ADD, to, field(word, 5, 5),
				operation ? -amount : amount);
	else if (group == 5 && operation == 2 && !field(word, 21, 2) && to != SP) /* movz */
		instruction_add(instruction, EFFECT_CONSTANT, to, 0, (int32_t)field(word, 5, 16));
	else if (group == 4 && operation != 3) /* the logical ones may write SP, to align it */
		instruction->clobbers = BIT(to);
	else
		clobber(instruction, to);
}

static void decode_register(uint32_t word, struct instruction *instruction)
{
	uint32_t to = field(word, 0, 5), second = field(word, 16, 5);

	if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != SP) { /* mov */
		instruction_add(instruction, second == SP ? EFFECT_CONSTANT : EFFECT_ADD, to,
				second, 0);
	} else if ((word & 0xbfe00000) == 0x8b200000 && second != SP) { /* add or sub, extended */
		instruction_add(instruction, EFFECT_ADD_SCALED, to, field(word, 5, 5),
				(field(word, 30, 1) ? -1 : 1) * (1 << field(word, 10, 3)));
		instruction->effects[0].index = second;
	} else if ((word & 0xffff8000) != 0xdac10000) { /* signing leaves the pointer's meaning */
		clobber(instruction, to);
	}
}

struct transfer {
	bool is_load, is_vector, is_word; /* a word is a whole general register */
	bool before, after;		  /* when the offset is added to the base */
	int32_t offset;
	uint8_t count;
};

static void add_transfer(uint32_t word, struct transfer transfer, struct instruction *instruction)
{
	uint8_t base = field(word, 5, 5), data[] = {field(word, 0, 5), field(word, 10, 5)};

	for (uint8_t i = 0; i < transfer.count && !transfer.is_vector; i++) {
		if (transfer.is_word && data[i] != SP && !(transfer.is_load && data[i] == base))
			instruction_add(instruction, transfer.is_load ? EFFECT_LOAD : EFFECT_STORE,
					data[i], base,
					(transfer.after ? 0 : transfer.offset) + 8 * i);
		else if (transfer.is_load)
			clobber(instruction, data[i]);
	}
	if (transfer.before || transfer.after)
		instruction_add(instruction, EFFECT_ADD, base, base, transfer.offset);
}

static void decode_memory(uint32_t word, struct instruction *instruction)
{
	struct transfer transfer = {
		.is_load = field(word, 22, 1), .is_vector = field(word, 26, 1), .count = 1};
	uint32_t size = word >> 30, mode;

	if (field(word, 27, 3) == 5) { /* a pair */
		mode = field(word, 23, 2);
		transfer.count = 2;
		transfer.is_word = size == 2;
		transfer.offset = signed_field(word, 15, 7) * (transfer.is_vector ? 4 << size
							       : size == 2	  ? 8
										  : 4);
	} else if (field(word, 27, 3) == 7 && (field(word, 24, 1) || !field(word, 21, 1))) {
		bool scaled = field(word, 24, 1);

		if (size == 3 && field(word, 22, 2) == 2) /* a prefetch */
			return;
		mode = scaled ? 0 : field(word, 10, 2);
		transfer.is_load = field(word, 22, 2);
		transfer.is_word = size == 3;
		transfer.offset =
			scaled ? (int32_t)field(word, 10, 12) << size : signed_field(word, 12, 9);
	} else {
		mode = 0;
	}
	transfer.after = mode == 1;
	transfer.before = mode == 3;
	add_transfer(word, transfer, instruction);
}

static void decode(void *state, const struct code_window *code, struct instruction *instruction)
{
	(void)state;
	if (code->end - code->at < 4 || code->address % 4)
		return;

	uint32_t word = load_u32(code->at), group = field(word, 25, 4);

	instruction->size = 4;
	instruction->flow = word >> 16 ? FLOW_NEXT : FLOW_STOP;
	if ((group & 0xe) == 0x8)
		decode_immediate(word, instruction);
	else if ((group & 0xe) == 0xa)
		decode_control(word, code, instruction);
	else if ((group & 0x5) == 0x4)
		decode_memory(word, instruction);
	else if ((group & 0x7) == 0x5)
		decode_register(word, instruction);
	else if ((word & 0xffe0f800) == 0x04205000) /* addvl, by a length that isn't known */
		instruction->clobbers = BIT(field(word, 0, 5));
}

static bool follows_call(const struct code_window *code)
{
	struct code_window before = {code->start, code->at - MIN(4, code->at - code->start),
				     code->at, code->address - 4};
	struct instruction instruction = {0};

	decode(NULL, &before, &instruction);
	return instruction.flow == FLOW_CALL;
}

static const struct decoder aarch64_decoder = {.decode = decode, .follows_call = follows_call};

/* The procedure call standard for aarch64, as a hook of struct arch. */

#define WORD 8
#define ARGUMENT_REGISTERS 8 /* of each kind */

static void aarch64_pass_argument(struct passing *passing, const struct shape *shape,
				  struct passed *passed)
{
	bool floats = shape_is_only_floats(shape),
	     by_address = !floats && (shape->needs_address || shape->size > 2 * WORD);
	uint64_t size = by_address ? WORD : shape->size,
		 unit = floats ? shape->leaves[0].size : WORD;
	uint64_t alignment = !by_address && shape->alignment > WORD ? 2 * WORD : WORD;
	size_t *next = floats ? &passing->vectors : &passing->generals;

	*passed = (struct passed){.by_address = by_address, .piece_count = howmany(size, unit)};
	if (!floats)
		*next = roundup(*next, alignment / WORD);
	if (*next + passed->piece_count > ARGUMENT_REGISTERS) {
		*next = ARGUMENT_REGISTERS;
		pass_on_stack(passing, size, alignment, passed);
	}
	for (size_t i = 0; i < passed->piece_count; i++)
		passed->pieces[i] = (struct passed_piece){
			i * unit, unit, (floats ? machine_aarch64.vectors.first : 0) + (*next)++};
}

#define BTI_C 0xd503245f
#define BR_X17 0xd61f0220

static bool read_plt_stub(struct cursor code, uint64_t address, struct plt_stub *stub)
{
	const uint8_t *start = code.at;
	uint32_t adrp = cursor_u32(&code);

	if (adrp == BTI_C) {
		adrp = cursor_u32(&code);
		address += sizeof(adrp);
	}

	uint32_t load = cursor_u32(&code);

	/* adrp x16, page; ldr x17, [x16, offset] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return false;
	for (int rest = 0; rest < 3; rest++) /* add, perhaps autia1716, and the branch */
		if (cursor_u32(&code) == BR_X17)
			break;

	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	uint64_t page = (address >> 12) + (pages ^ BIT(20)) - BIT(20);

	stub->target = (page << 12) + (load >> 10 & 0xfff) * sizeof(uint64_t);
	stub->size = stub->stride = (uint64_t)(code.at - start);
	return true;
}

/*
 * The PLT pushes the link register before it jumps to the resolver, and glibc's CFI puts
 * the CFA below that push. No frame can hold its return address above its own top.
 */
static void cover_return_address(struct row *row)
{
	const struct location *saved = &row->registers[row->return_column];

	if (row->is_signal_frame || row->cfa.kind != LOCATION_IS_REGISTER ||
	    saved->kind != LOCATION_AT_CFA || saved->offset != 8)
		return;
	row->cfa.offset = (int64_t)((uint64_t)row->cfa.offset + 16);
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		if (row->registers[i].kind == LOCATION_AT_CFA)
			row->registers[i].offset =
				(int64_t)((uint64_t)row->registers[i].offset - 16);
}

/* glibc's assembly describes an unusual entry only after the landing pad that starts it. */
static void look_past_landing_pad(const struct frame_table *table, const struct fde *fde,
				  struct row *row)
{
	struct row next;

	if (!cfi_row_at(table, fde, fde->start + 4, &next))
		return;

	const struct location *saved = &next.registers[next.return_column];

	if (saved->kind == LOCATION_UNDEFINED ||
	    (saved->kind == LOCATION_AT_CFA && saved->offset == 8))
		*row = next;
}

static void mend_cfi(const struct frame_table *table, const struct fde *fde, struct place place,
		     struct row *row)
{
	if (place.address == fde->start)
		look_past_landing_pad(table, fde, row);
	cover_return_address(row);
}

static int step_without_rule(struct walk *walk, bool exact)
{
	int is_leaf = exact ? guess_is_leaf(walk) : 0;

	TRY(is_leaf);
	return is_leaf ? guess_from_entry(walk) : guess_from_frame_record(walk, exact, NULL);
}

static const struct trampoline trampolines[] = {
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	{"\x68\x11\x80\xd2\x01\0\0\xd4", 8, .last = 4},
	{0},
};

const struct arch arch_aarch64 = {
	.machine = &machine_aarch64,
	.decoder = &aarch64_decoder,
	.trampolines = trampolines,
	.system_call = "\x01\0\0\xd4",
	.system_call_size = 4,
	.coroutine_end = "\xe0\x03\x13\xaa", /* mov x0, x19 */
	.coroutine_end_size = 4,
	.read_plt_stub = read_plt_stub,
	.plt_alignment = 4,
	.mend_cfi = mend_cfi,
	.step_without_rule = step_without_rule,
	.pass_argument = aarch64_pass_argument,
	.libunwind_reads_trampolines = true,
};
