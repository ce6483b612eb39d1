#include "unwind/arch/arch.h"

static const struct arch *const architectures[] = {
	&arch_x86_64, &arch_aarch64, &arch_arm, &arch_i386, &arch_riscv64,
};

const struct arch *arch_of(const struct machine *machine)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(architectures) && architectures[i]->machine != machine)
		i++;
	return architectures[i];
}

const struct trampoline *arch_trampoline_in(const struct arch *arch, struct cursor bytes)
{
	for (const struct trampoline *known = arch->trampolines; known->size; known++) {
		size_t same = 0;

		while (same < MIN(known->size, cursor_left(&bytes)) &&
		       (bytes.at[same] == (uint8_t)known->bytes[same] || (known->any & BIT(same))))
			same++;
		if (same == known->size)
			return known;
	}
	return NULL;
}

const char *arch_name_fixed_code(uint64_t address)
{
	const char *name = NULL;

	for (size_t i = 0; !name && i < ARRAY_SIZE(architectures); i++)
		if (architectures[i]->name_fixed_code)
			name = architectures[i]->name_fixed_code(address);
	return name;
}
