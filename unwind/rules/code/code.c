#include "unwind/rules/code/code.h"

#define DECODED_LIMIT (4 * MIB)

bool code_window_at(const struct code *code, uint64_t address, struct code_window *window)
{
	vector_for_each (segment, &code->image->segments) {
		uint64_t into = code_plain(code, address) - segment->p_vaddr;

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

uint64_t code_address(const struct code *code, struct place place)
{
	const struct decoder *decoder = arch_of(code->machine)->decoder;
	struct code_window window;
	struct symbol symbol;
	/* A call may be the last thing in its segment. */
	uint64_t back = place.exact ? 0 : 2;

	if (!decoder->is_thumb || !code_window_at(code, place.address - back, &window))
		return place.address;
	window.at += MIN(back, (uint64_t)(window.end - window.at));
	window.address = place.address;

	int stated = symtab_find(code->symtab, place_instruction(place), &symbol) ? symbol.thumb_bit
										  : -1;

	return place.address | decoder->is_thumb(&window, place.exact, stated);
}

bool code_starts_symbol(const struct code *code, uint64_t address, struct symbol *symbol)
{
	address = code_plain(code, address);
	return symtab_find(code->symtab, address, symbol) && symbol->start == address;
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

	if (!code_starts_symbol(code, callee, &symbol))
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
	instruction.never_returns |=
		instruction.flow == FLOW_CALL && never_returns(code, instruction.target);
	known = arena_copy(&code->arena, &instruction, sizeof(instruction));
	code->failed |= !known || !table_put(&code->decoded, address, known);
	return instruction;
}

bool code_reads_backwards(const struct code *code)
{
	return arch_of(code->machine)->decoder->size_before;
}

uint64_t code_previous(const struct code *code, uint64_t address)
{
	struct code_window window;

	if (!code_window_at(code, address - 2, &window) || window.end - window.at < 2)
		return 0;
	window.at += 2;
	window.address = address;

	size_t size = arch_of(code->machine)->decoder->size_before(&window);

	return size ? address - size : 0;
}

void code_release(struct code *code)
{
	if (code->decoder_state)
		arch_of(code->machine)->decoder->close(code->decoder_state);
	code->decoder_state = NULL;
	table_free(&code->decoded);
	table_free(&code->endings);
	table_free(&code->calls);
	table_free(&code->frame_sizes);
	table_free(&code->leads);
	arena_free(&code->arena);
}
