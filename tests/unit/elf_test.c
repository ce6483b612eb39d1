#include "formats/elf/image.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_32_bit_segment_is_widened(void **state)
{
	(void)state;
	const Elf32_Phdr narrow = {PT_LOAD, 1, 0xf0000002, 3, 4, 5, PF_X, 7};
	struct cursor bytes = cursor_over(&narrow, sizeof(narrow));
	struct buffer written = {0};
	GElf_Phdr wide;

	assert_true(elf_take(&bytes, 4, ELF_T_PHDR, &wide));
	assert_memory_equal(&wide, &((GElf_Phdr){PT_LOAD, PF_X, 1, 0xf0000002, 3, 4, 5, 7}),
			    sizeof(wide));
	elf_add(&written, 4, ELF_T_PHDR, &wide);
	assert_int_equal(written.size, sizeof(narrow));
	assert_memory_equal(written.data, &narrow, sizeof(narrow));
	buffer_free(&written);
}

static void a_32_bit_symbol_is_widened(void **state)
{
	(void)state;
	const Elf32_Sym narrow = {1, 0x80000002, 3, STT_FUNC, STV_HIDDEN, 6};
	struct cursor bytes = cursor_over(&narrow, sizeof(narrow));
	GElf_Sym wide;

	assert_true(elf_take(&bytes, 4, ELF_T_SYM, &wide));
	assert_memory_equal(&wide, &((GElf_Sym){1, STT_FUNC, STV_HIDDEN, 6, 0x80000002, 3}),
			    sizeof(wide));
}

static void a_32_bit_relocation_keeps_its_symbol_and_type(void **state)
{
	(void)state;
	const Elf32_Rela narrow = {8, ELF32_R_INFO(300, R_386_JMP_SLOT), -4};
	struct cursor bytes = cursor_over(&narrow, sizeof(narrow));
	GElf_Rela wide;

	assert_true(elf_take(&bytes, 4, ELF_T_RELA, &wide));
	assert_int_equal(GELF_R_SYM(wide.r_info), 300);
	assert_int_equal(GELF_R_TYPE(wide.r_info), R_386_JMP_SLOT);
	assert_int_equal(wide.r_addend, -4);
}

static void a_cut_record_is_refused(void **state)
{
	(void)state;
	const Elf64_Dyn whole = {DT_NEEDED, {1}};
	struct cursor bytes = cursor_over(&whole, sizeof(whole) - 1);
	GElf_Dyn record;

	assert_false(elf_take(&bytes, 8, ELF_T_DYN, &record));
	assert_int_equal(record.d_tag, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_32_bit_segment_is_widened),
		cmocka_unit_test(a_32_bit_symbol_is_widened),
		cmocka_unit_test(a_32_bit_relocation_keeps_its_symbol_and_type),
		cmocka_unit_test(a_cut_record_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
