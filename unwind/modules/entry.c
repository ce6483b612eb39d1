#include "unwind/modules/entry.h"

#include "formats/elf/cfi.h"
#include "unwind/rules/code/code_rules.h"

#define STUB_INSTRUCTION_LIMIT 16

static bool is_marked_as_root(const struct code *code, uint64_t address)
{
	struct fde fde;
	struct row row;

	return frame_table_find(code->eh_frame, address, &fde) &&
	       cfi_row_at(code->eh_frame, &fde, fde.end - 1, &row) &&
	       row.registers[row.return_column].kind == LOCATION_UNDEFINED;
}

static bool find_function_at(const struct code *code, uint64_t start, struct entry_function *entry)
{
	struct symbol symbol;
	struct fde fde;

	start = code_plain(code, start);
	if (frame_table_find(code->eh_frame, start, &fde) && fde.start == start)
		*entry = (struct entry_function){start, fde.end};
	else if (code_starts_symbol(code, start, &symbol))
		*entry = (struct entry_function){start, symbol.end};
	else
		return false;
	return true;
}

struct entry_function entry_function_find(struct code *code)
{
	uint64_t at = code->image->header.e_entry;
	struct entry_function entry = {0};

	if (!code_has_entry_point(code) || is_marked_as_root(code, code_plain(code, at)))
		return entry;
	find_function_at(code, at, &entry);
	for (int i = 0; i < STUB_INSTRUCTION_LIMIT; i++) {
		struct instruction instruction = code_instruction(code, at);

		if (instruction.flow == FLOW_JUMP && !instruction.condition)
			find_function_at(code, instruction.target, &entry);
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_PADDING)
			break;
		at += instruction.size;
	}
	return entry;
}
