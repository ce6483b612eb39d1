#include "formats/elf/cfi.h"

#include <dwarf.h>

/* Nearly every epilogue remembers the state, so a register is saved only when it changes. */
struct remembered {
	struct location cfa;
	int64_t last_cfa_offset;
	uint64_t changed;
	struct location registers[VECTOR_LENGTH];
};

struct interpreter {
	const struct frame_table *table;
	const struct fde *fde;
	struct cursor code;
	uint64_t address, first_column;
	struct row *row;
	struct row initial;
	size_t depth;
	struct remembered remembered[CFI_REMEMBER_LIMIT];
};

static void set(struct interpreter *cfi, uint64_t number, struct location location)
{
	number -= cfi->first_column;
	if (number >= VECTOR_LENGTH)
		return;
	if (cfi->depth && !(cfi->remembered[cfi->depth - 1].changed & BIT(number))) {
		cfi->remembered[cfi->depth - 1].changed |= BIT(number);
		cfi->remembered[cfi->depth - 1].registers[number] = cfi->row->registers[number];
	}
	cfi->row->registers[number] = location;
}

static void remember(struct remembered *state, const struct row *row)
{
	state->cfa = row->cfa;
	state->last_cfa_offset = row->last_cfa_offset;
	state->changed = 0;
}

static void restore(struct row *row, const struct remembered *state)
{
	row->cfa = state->cfa;
	row->last_cfa_offset = state->last_cfa_offset;
	for (uint64_t left = state->changed; left; left &= left - 1)
		row->registers[__builtin_ctzll(left)] = state->registers[__builtin_ctzll(left)];
}

static int64_t take_offset(struct interpreter *cfi, bool is_signed)
{
	return (int64_t)(cursor_leb(&cfi->code, is_signed) * (uint64_t)cfi->fde->data_alignment);
}

static uint8_t take_source(struct interpreter *cfi)
{
	uint64_t number = cursor_uleb(&cfi->code);

	return number < VECTOR_LENGTH ? (uint8_t)number : NO_REGISTER;
}

static struct location take_expression(struct interpreter *cfi, enum location_kind kind)
{
	struct cursor expression = cursor_split(&cfi->code, cursor_uleb(&cfi->code));

	return (struct location){.kind = kind,
				 .expression = expression.at,
				 .expression_size = (uint32_t)cursor_left(&expression)};
}

static struct location initial_location(const struct interpreter *cfi, uint64_t number)
{
	number -= cfi->first_column;
	return number < VECTOR_LENGTH ? cfi->initial.registers[number] : (struct location){0};
}

/* For the instructions whose first operand is the register that they describe. */
static struct location take_location(struct interpreter *cfi, uint8_t opcode, uint64_t number)
{
	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return (struct location){
			.kind = LOCATION_AT_CFA,
			.offset = take_offset(cfi, opcode == DW_CFA_offset_extended_sf)};
	case DW_CFA_GNU_negative_offset_extended:
		return (struct location){.kind = LOCATION_AT_CFA,
					 .offset =
						 (int64_t)(0 - (uint64_t)take_offset(cfi, false))};
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (struct location){.kind = LOCATION_IS_CFA,
					 .offset =
						 take_offset(cfi, opcode == DW_CFA_val_offset_sf)};
	case DW_CFA_register:
		return (struct location){.kind = LOCATION_IS_REGISTER, .source = take_source(cfi)};
	case DW_CFA_expression:
		return take_expression(cfi, LOCATION_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return take_expression(cfi, LOCATION_IS_EXPRESSION);
	case DW_CFA_restore_extended:
		return initial_location(cfi, number);
	case DW_CFA_undefined:
		return (struct location){.kind = LOCATION_UNDEFINED};
	case DW_CFA_same_value:
		return (struct location){.kind = LOCATION_SAME};
	default:
		cursor_fail(&cfi->code);
		return (struct location){0};
	}
}

static void define_cfa(struct interpreter *cfi, uint8_t opcode)
{
	struct row *row = cfi->row;
	bool has_register = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
			    opcode == DW_CFA_def_cfa_register;

	if (has_register)
		row->cfa.source = take_source(cfi);
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		row->last_cfa_offset = (int64_t)cursor_uleb(&cfi->code);
	else if (opcode != DW_CFA_def_cfa_register)
		row->last_cfa_offset = take_offset(cfi, true);
	if (has_register || row->cfa.kind == LOCATION_IS_REGISTER)
		row->cfa = (struct location){.kind = LOCATION_IS_REGISTER,
					     .source = row->cfa.source,
					     .offset = row->last_cfa_offset};
}

static void run_extended(struct interpreter *cfi, uint8_t opcode)
{
	struct cursor *code = &cfi->code;
	uint64_t number;

	switch (opcode) {
	case DW_CFA_nop:
	/* Signatures are stripped from every return address, so their state isn't needed. */
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_AARCH64_negate_ra_state - 1: /* ..._with_pc */
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case DW_CFA_set_loc:
		cfi->address = frame_table_pointer(cfi->table, code, cfi->fde->pointer_encoding);
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		cfi->address += cursor_uint(code, BIT(opcode - DW_CFA_advance_loc1)) *
				cfi->fde->code_alignment;
		break;
	case DW_CFA_MIPS_advance_loc8:
		cfi->address += cursor_u64(code) * cfi->fde->code_alignment;
		break;
	case DW_CFA_remember_state:
		if (cfi->depth == CFI_REMEMBER_LIMIT)
			cursor_fail(code);
		else
			remember(&cfi->remembered[cfi->depth++], cfi->row);
		break;
	case DW_CFA_restore_state:
		if (cfi->depth == 0)
			cursor_fail(code);
		else
			restore(cfi->row, &cfi->remembered[--cfi->depth]);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(cfi, opcode);
		break;
	case DW_CFA_def_cfa_expression:
		cfi->row->cfa = take_expression(cfi, LOCATION_IS_EXPRESSION);
		break;
	default:
		number = cursor_uleb(code);
		set(cfi, number, take_location(cfi, opcode, number));
	}
}

static bool run(struct interpreter *cfi, struct cursor code, uint64_t until)
{
	for (cfi->code = code; cursor_left(&cfi->code) && cfi->address <= until;) {
		uint8_t opcode = cursor_u8(&cfi->code), operand = opcode & 0x3f;

		cfi->row->start = MAX(cfi->row->start, cfi->address);
		switch (opcode & 0xc0) {
		case DW_CFA_advance_loc:
			cfi->address += operand * cfi->fde->code_alignment;
			break;
		case DW_CFA_offset:
			set(cfi, operand,
			    (struct location){.kind = LOCATION_AT_CFA,
					      .offset = take_offset(cfi, false)});
			break;
		case DW_CFA_restore:
			set(cfi, operand, initial_location(cfi, operand));
			break;
		default:
			run_extended(cfi, opcode);
		}
	}
	return !cfi->code.failed;
}

bool cfi_columns_at(const struct frame_table *table, const struct fde *fde, uint64_t address,
		    uint64_t first_column, struct row *row)
{
	struct interpreter cfi; /* too large to clear for every address */

	if (fde->return_column >= VECTOR_LENGTH)
		return false;
	*row = (struct row){.return_column = (uint8_t)fde->return_column,
			    .is_signal_frame = fde->is_signal_frame};
	cfi.table = table;
	cfi.fde = fde;
	cfi.first_column = first_column;
	cfi.address = fde->start;
	cfi.row = row;
	cfi.initial = *row;
	cfi.depth = 0;
	if (!run(&cfi, fde->initial_instructions, address))
		return false;
	cfi.initial = *row;
	row->start = MAX(row->start, fde->start);

	const bool is_sound = run(&cfi, fde->instructions, address);

	row->start = cfi.address > address ? row->start : MAX(row->start, cfi.address);
	row->end = cfi.address > address ? cfi.address : fde->end;
	return is_sound;
}
