#include "unwind/arch/arch.h"

static const struct arch *const architectures[] = {
	&arch_x86_64,
	&arch_aarch64,
};

const struct arch *arch_of(const struct machine *machine)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(architectures) && architectures[i]->machine != machine)
		i++;
	return architectures[i];
}
