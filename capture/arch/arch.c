#include "capture/arch/arch.h"

static const struct host_arch *const architectures[] = {
	&host_x86_64,
	&host_aarch64,
};

const struct host_arch *host_arch(void)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(architectures) && architectures[i]->machine != HOST_MACHINE)
		i++;
	return architectures[i];
}
