/* The recorder's reader of instructions, which finds where to probe an ELF file's functions. */
#include "capture/code/code_file.h"
#include "tests/fuzz/targets.h"

#define FUNCTION_LIMIT 64
#define SITE_LIMIT 16

static struct unspool_error error;

static bool want_every_callee(const void *context, struct callee callee)
{
	(void)context;
	touch_text(callee.name);
	return true;
}

static void visit_function(const struct code_file *code, struct extent function)
{
	address_list implementations = {0};

	for (int has_frame = 0; has_frame < 2; has_frame++) {
		struct function_exits exits = {0};

		code_find_exits(code, function.start, has_frame, &exits, &error);
		vector_for_each (found, &exits.list) {
			/* A probe on what is no instruction would harm the program. */
			require(code_decode(code, found->instruction.address).control !=
				CONTROL_INVALID);
			touch_text(found->callee.name);
		}
		free(exits.list.items);
	}
	code_starts_instruction(code, 0, function.end - 1);
	code_implementations(code, function, &implementations, &error);
	free(implementations.items);
}

static void visit_callers(const struct code_file *code)
{
	address_list sites = {0}, others = {0};

	code_find_tail_callers(code, want_every_callee, NULL, &others, &error);
	code_find_return_sites(code, want_every_callee, NULL, SITE_LIMIT, &sites, &error);
	for (size_t i = 0; i < MIN(sites.count, SITE_LIMIT); i++)
		code_find_bypasses(code, sites.items[i], &others, &error);
	free(sites.items);
	free(others.items);
}

void fuzz_exits(struct cursor bytes)
{
	CLEANUP(blob_free) struct blob content = {0};
	CLEANUP(elf_image_close) struct elf_image image = {0};
	CLEANUP(code_close) struct code_file code = {0};
	struct extent function = {0};

	if (!cursor_left(&bytes) || blob_allocate(&content, cursor_left(&bytes), &error) < 0)
		return;
	memcpy(content.data, bytes.at, content.size);
	if (elf_image_open(&image, content.data, content.size, &error) < 0 || !image.machine ||
	    code_open(&code, &image, &error) < 0)
		return;
	for (int i = 0; i < FUNCTION_LIMIT; i++) {
		function = code_next_function(&code, function.start);
		if (!function.start)
			break;
		visit_function(&code, function);
	}
	visit_callers(&code);
}

/* Each decoder starts at every byte. */
void fuzz_instructions(struct cursor bytes)
{
	static const struct {
		const struct machine *machine;
		void (*decode)(const struct code_place *place, struct decoded *instruction);
	} decoders[] = {{&machine_x86_64, decode_x86},
			{&machine_i386, decode_x86},
			{&machine_aarch64, decode_aarch64},
			{&machine_riscv64, decode_riscv64}};

	for (size_t at = 0; at < cursor_left(&bytes); at++)
		for (size_t i = 0; i < ARRAY_SIZE(decoders); i++) {
			const size_t left = cursor_left(&bytes) - at;
			const struct code_place place = {.machine = decoders[i].machine,
							 .bytes = cursor_over(bytes.at + at, left),
							 .bytes_before = at,
							 .is_fixed = cursor_left(&bytes) % 2};
			struct decoded instruction = {.address = 0x401000 + at, .size = 1};

			decoders[i].decode(&place, &instruction);
			require(instruction.size && (instruction.control == CONTROL_INVALID ||
						     instruction.size <= left));
		}
}
