#include "capture/arch/arch.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/utsname.h>

bool operands_take(struct operands *parser, const char *text)
{
	if (!starts_with(parser->at, text))
		return false;
	parser->at += strlen(text);
	return true;
}

bool operands_take_number(struct operands *parser, __s64 *number)
{
	char *end;

	if (!isdigit((unsigned char)parser->at[*parser->at == '-' || *parser->at == '+']))
		return false;
	*number = (__s64)((uint64_t)*number + strtoull(parser->at, &end, 0));
	parser->at = end;
	return true;
}

bool operands_take_name(struct operands *parser, char name[static 256])
{
	int length = 0;

	sscanf(parser->at, "%255[A-Za-z0-9_.$]%n", name, &length);
	parser->at += length;
	return length;
}

bool operands_take_constant(struct operands *parser, __s64 *number)
{
	operands_take(parser, "#");
	return operands_take_number(parser, number);
}

bool operands_take_register(struct operands *parser, const struct machine *machine, uint8_t *number)
{
	char name[256];

	return operands_take_name(parser, name) &&
	       (*number = registers_number_named(machine, name)) != NO_REGISTER;
}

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
