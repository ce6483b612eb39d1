#include "unwind/rules/code/code.h"

#define DECODED_LIMIT (4 * MIB)

bool code_window_at(const struct code *code, uint64_t address, struct code_window *window)
{
	vector_for_each (segment, &code->image->segments) {
		uint64_t into = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    into >= segment->p_filesz)
			continue;

		struct cursor bytes = elf_image_at(code->image, segment->p_vaddr);

		if (into >= cursor_left(&bytes))
			return false;
		*window = (struct code_window){bytes.at, bytes.at + into, bytes.end, address};
		/* Reduced files have zeroes in the place of code, and no real instruction starts
		 * so. */
		return memcmp(window->at, "\0\0\0\0", MIN(4, (size_t)(window->end - window->at))) !=
		       0;
	}
	return false;
}

/* What follows a call to one of these belongs to another path, or to another function. */
static bool never_returns(const struct code *code, uint64_t callee)
{
	static const char *const names[] = {
		"abort",
		"exit",
		"_exit",
		"_Exit",
		"quick_exit",
		"pthread_exit",
		"err",
		"errx",
		"longjmp",
		"_longjmp",
		"siglongjmp",
		"__longjmp_chk",
		"__assert_fail",
		"__chk_fail",
		"__stack_chk_fail",
		"__cxa_throw",
		"__cxa_rethrow",
		"_Unwind_Resume",
		"_ZSt9terminatev",
	};
	struct symbol symbol;

	if (!symtab_find(code->symtab, callee, &symbol) || symbol.start != callee)
		return false;

	size_t size = strcspn(symbol.name, "@");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strncmp(symbol.name, names[i], size) == 0 && !names[i][size])
			return true;
	return false;
}

struct instruction code_instruction(struct code *code, uint64_t address)
{
	const struct decoder *decoder = arch_of(code->machine)->decoder;
	const struct instruction *known = table_get(&code->decoded, address);
	struct instruction instruction = {0};
	struct code_window window;

	if (known)
		return *known;
	if (!code_window_at(code, address, &window))
		return instruction;
	if (code->arena.total > DECODED_LIMIT)
		code_release(code);
	if (decoder->open && !code->decoder_state && !(code->decoder_state = decoder->open())) {
		code->failed = true;
		return instruction;
	}
	decoder->decode(code->decoder_state, &window, &instruction);
	instruction.never_returns =
		instruction.flow == FLOW_CALL && never_returns(code, instruction.target);
	known = arena_copy(&code->arena, &instruction, sizeof(instruction));
	code->failed |= !known || !table_put(&code->decoded, address, known);
	return instruction;
}

void code_release(struct code *code)
{
	if (code->decoder_state)
		arch_of(code->machine)->decoder->close(code->decoder_state);
	code->decoder_state = NULL;
	table_free(&code->decoded);
	arena_free(&code->arena);
}
