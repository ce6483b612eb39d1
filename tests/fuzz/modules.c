/* What a binary holds: call frame instructions, machine code, Go tables, and all of an ELF file. */
#include "formats/elf/cfi.h"
#include "formats/spool/reduce.h"
#include "tests/fuzz/targets.h"
#include "unwind/modules/rule_sources.h"
#include "unwind/modules/symbolize.h"
#include "unwind/rules/code/code_rules.h"
#include "unwind/rules/frame_state.h"
#include "unwind/rules/rule.h"
#include "unwind/runtimes/go/table.h"
#include "unwind/runtimes/runtime.h"

#define TEXT 0x401000
#define STACK 0x7000

static struct unspool_error error;

/* Every register, and every word of the stack, points into the stack. */
static void apply(const struct machine *machine, const struct rule *rule)
{
	static uint64_t words[64];
	struct unspool_span span = {STACK, sizeof(words), words};
	struct frame_state state = {
		.machine = machine,
		.address_mask = UINT64_MAX,
		.memory = {.spans = &span, .count = 1, .word_size = machine->word_size},
		.registers.known = BIT(machine->pc + 1) - 1};

	if (!words[0])
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = STACK + 8 * i;
	memcpy(state.registers.value, words, sizeof(state.registers.value));
	if (!rule->ends && rule_apply(rule, &state))
		rule_apply(rule, &state);
}

static void apply_row(const struct machine *machine, const struct row *row)
{
	union rule_storage storage;

	apply(machine, rule_from_row_in(&storage, row, UNSPOOL_METHOD_CFI));
}

/* The bytes are the fields of a CIE, a place, and the instructions of the CIE and the FDE. */
void fuzz_cfi(struct cursor bytes)
{
	struct frame_table table = {.section = bytes, .word_size = 8};
	const struct machine *machine = cursor_u8(&bytes) & 1 ? &machine_aarch64 : &machine_x86_64;
	struct fde fde = {.start = TEXT, .end = TEXT + 256};
	struct row row;

	fde.code_alignment = cursor_uleb(&bytes);
	fde.data_alignment = cursor_sleb(&bytes);
	fde.return_column = cursor_uleb(&bytes);
	fde.pointer_encoding = cursor_u8(&bytes);

	uint64_t address = TEXT + cursor_u8(&bytes);

	fde.initial_instructions = cursor_split(&bytes, cursor_u8(&bytes));
	fde.instructions = bytes;
	fde_needs_code(&fde, machine);
	if (!bytes.failed && cfi_row_at(&table, &fde, address, &row))
		apply_row(machine, &row);
}

static void analyze(struct code *code, uint64_t address)
{
	struct fde fde = {.start = TEXT, .end = TEXT + code->image->size};
	struct row row, rows[2];

	for (int exact = 0; exact < 2; exact++) {
		struct place place = {address, exact};

		code_find_trampoline(code, place);
		if (code_find_row(code, place, &row) || code_find_stub_row(code, place, &row))
			apply_row(code->machine, &row);
		if (code_find_conditional_rows(code, place, rows))
			apply_row(code->machine, &rows[1]);
	}
	code_may_be_returned_to(code, address);
	row_at_frame_record(code->machine, &row);
	if (address < fde.end && code_correct_row(code, &fde, address, &row))
		apply_row(code->machine, &row);
}

static void fuzz_code(const struct machine *machine, struct cursor bytes)
{
	size_t size = cursor_left(&bytes);
	Elf64_Phdr segment = {PT_LOAD, PF_X, .p_vaddr = TEXT, .p_filesz = size, .p_memsz = size};
	struct elf_image image = {.data = (uint8_t *)bytes.at,
				  .size = size,
				  .header.e_machine = machine->id,
				  .segments = {.items = &segment, .count = 1},
				  .word_size = machine->word_size,
				  .machine = machine};
	struct frame_table no_frames = {0};
	struct symtab *symtab;

	require(symtab_new((const struct elf_image *[]){&image}, 1, &symtab, &error) == 0);

	struct code code = {
		.machine = machine, .image = &image, .eh_frame = &no_frames, .symtab = symtab};

	/* The last byte chooses the place, counting from the end. */
	analyze(&code, TEXT + size - (size ? bytes.end[-1] % (size + 1) : 0));
	code_release(&code);
	symtab_free(symtab);
}

void fuzz_x86_64(struct cursor bytes)
{
	fuzz_code(&machine_x86_64, bytes);
}

void fuzz_aarch64(struct cursor bytes)
{
	fuzz_code(&machine_aarch64, bytes);
}

void fuzz_i386(struct cursor bytes)
{
	fuzz_code(&machine_i386, bytes);
}

void fuzz_arm(struct cursor bytes)
{
	fuzz_code(&machine_arm, bytes);
}

void fuzz_riscv64(struct cursor bytes)
{
	fuzz_code(&machine_riscv64, bytes);
}

/* The bytes are both the index and all that it can point to. */
void fuzz_exidx(struct cursor bytes)
{
	size_t size = cursor_left(&bytes);
	Elf64_Phdr segments[] = {{PT_LOAD, .p_vaddr = TEXT, .p_filesz = size, .p_memsz = size},
				 {PT_ARM_EXIDX, .p_vaddr = TEXT, .p_memsz = size / 2}};
	struct elf_image image = {.data = (uint8_t *)bytes.at,
				  .size = size,
				  .segments = {.items = segments, .count = ARRAY_SIZE(segments)},
				  .word_size = machine_arm.word_size,
				  .machine = &machine_arm};
	struct row row;

	for (uint64_t address = TEXT; address < TEXT + 64; address += 8)
		if (exidx_find_row(&image, address, &row))
			apply_row(&machine_arm, &row);
}

static void touch_frames(const struct source_frame *frames, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		touch_text(frames[i].function);
		touch_text(frames[i].file);
	}
}

void fuzz_go(struct cursor bytes)
{
	CLEANUP(arena_free) struct arena arena = {0};
	AUTO_FREE struct source_frames frames = {0};
	struct go_table table;

	if (!go_table_open(&table, bytes))
		return;
	table.data = bytes;
	for (uint64_t i = 0; i < 16; i++) {
		const struct machine *machine = machine_at(i % 5);
		struct place place = {TEXT + 4 * i, i % 3 != 0};
		uint64_t address = go_table_instruction(&table, place);
		struct go_function function;
		const struct rule *rule;

		if (go_runtime.find_rule(&table, machine, place, &arena, &rule))
			apply(machine, rule);
		if (go_table_find(&table, address, &function))
			require(go_table_source(&table, &function, address, &frames));
	}
	touch_frames(frames.list.items, frames.list.count);
}

static void reduce(const struct elf_image *image, enum unspool_embed embed)
{
	CLEANUP(elf_parts_free) struct elf_parts parts = {0};

	if (elf_parts_choose(&parts, image, embed, true, &error) < 0)
		return;
	vector_for_each (part, &parts.list) {
		require(range_fits(part->address, part->size, elf_parts_size(image)));
		touch(part->data, part->size);
	}
}

static void visit(struct module *module, uint64_t start, uint64_t size)
{
	for (uint64_t i = 0; i < 12; i++) {
		struct place place = {start + size / 12 * i, i & 1};
		const struct rule *rule;
		const struct symbolized *site;

		if (module_rule(module, place, &rule, &error) == 0)
			apply(module->machine, rule);
		const struct named_place named = module_find_name(module, place, 0);

		if (module_symbolize(module, &named, 0, &site, &error) == 0)
			touch_frames(site->frames, site->count);
	}
}

void fuzz_elf(struct cursor bytes)
{
	CLEANUP(module_files_close) struct module_files files = {0};
	const struct elf_image *image = &files.binary.image;
	struct module *module;
	struct blob content;

	if (!cursor_left(&bytes) || blob_allocate(&content, cursor_left(&bytes), &error) < 0)
		return;
	memcpy(content.data, bytes.at, content.size);
	if (object_adopt(&files.binary, content, 1, NULL, &error) < 0 || !image->machine)
		return;
	reduce(image, UNSPOOL_EMBED_TABLES);
	reduce(image, UNSPOOL_EMBED_FULL);
	if (module_new(&files, &module, &error) < 0)
		return;
	vector_for_each (segment, &module->files.binary.image.segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			visit(module, segment->p_vaddr, segment->p_filesz);
	module_free(module);
}
