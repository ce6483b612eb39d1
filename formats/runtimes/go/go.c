#include "formats/runtimes/go/go.h"

#include "formats/machine/numbers.h"

static const uint8_t x86_64_arguments[] = {RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11};
static const uint8_t aarch64_arguments[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static const uint8_t riscv64_arguments[] = {10, 11, 12, 13, 14, 15, 16, 17,
					    8,	9,  18, 19, 20, 21, 22, 23};

static const struct go_machine machines[] = {
	{&machine_x86_64, R14, -8, true, 0, 48, {x86_64_arguments, sizeof(x86_64_arguments)}},
	{&machine_aarch64, 28, 0, true, 16, 0, {aarch64_arguments, sizeof(aarch64_arguments)}},
	{&machine_i386, ECX, -4, false, 0, 8, {0}}, /* where its prologues load it */
	{&machine_arm, 10, 0, false, 4, 20, {0}},
	{&machine_riscv64, 27, 0, false, 8, 0, {riscv64_arguments, sizeof(riscv64_arguments)}},
};

const struct go_machine *go_machine_of(const struct machine *machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i].machine == machine)
			return &machines[i];
	return NULL;
}

/* Go keeps its tables, and the record that leads to them, among its constants and initial data. */
bool go_needs_section(const struct elf_image *image, const struct elf_section *section)
{
	static const char *const names[] = {".gopclntab",   ".data.rel.ro.gopclntab",
					    ".data.rel.ro", ".go.buildinfo",
					    ".go.module",   ".noptrdata",
					    ".rodata",	    ".rela.dyn"};

	return is_among(section->name, names, ARRAY_SIZE(names)) &&
	       (elf_image_section(image, ".go.buildinfo") ||
		elf_image_section(image, ".gopclntab"));
}
