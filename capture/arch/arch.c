#include "capture/arch/arch.h"

#include <sys/utsname.h>

static const struct host_arch *const architectures[] = {
	&host_x86_64, &host_i386, &host_aarch64, &host_arm, &host_riscv64,
};

const struct machine *host_machine(void)
{
	static const struct machine *_Atomic known;
	struct utsname names;

	if (sizeof(void *) == 8)
		return HOST_MACHINE;
	if (!known) {
		const struct machine *named =
			uname(&names) == 0 ? machine_named(names.machine) : NULL;

		known = named && named->compat.machine == HOST_MACHINE ? named : HOST_MACHINE;
	}
	return known;
}

bool host_runs(const struct machine *machine)
{
	return machine && (machine == host_machine() || machine == host_machine()->compat.machine);
}

const struct host_arch *host_arch_of(const struct machine *machine)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(architectures) && architectures[i]->machine != machine)
		i++;
	return architectures[i];
}

uint8_t host_word(const struct machine *machine, uint8_t number)
{
	return machine == host_machine() ? registers_elf_word(machine, number)
					 : registers_compat_word(host_machine(), number);
}
