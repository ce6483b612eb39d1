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

static struct wire_argument in_register(const struct machine *machine, uint8_t number)
{
	return (struct wire_argument){.base = host_word(machine, number),
				      .index = WIRE_NO_REGISTER,
				      .size = machine->word_size};
}

struct wire_site arguments_by_convention(const struct machine *machine,
					 struct register_list registers, int64_t stack_offset)
{
	struct wire_site site = {.argument_count = WIRE_ARGUMENT_LIMIT};

	for (size_t i = 0; i < WIRE_ARGUMENT_LIMIT; i++) {
		if (i < registers.count) {
			site.arguments[i] = in_register(machine, registers.numbers[i]);
			continue;
		}
		site.arguments[i] = in_register(machine, machine->sp);
		site.arguments[i].in_memory = true;
		site.arguments[i].offset = stack_offset;
		stack_offset += machine->word_size;
	}
	return site;
}

struct wire_site arguments_of_function(const struct machine *machine)
{
	return arguments_by_convention(machine, machine->arguments, machine->call_push);
}

struct wire_site arguments_of_syscall(const struct machine *machine)
{
	const struct syscall_abi *abi = &machine->syscall;
	struct wire_site site = {.argument_count = ARRAY_SIZE(abi->arguments)};

	for (size_t i = 0; i < ARRAY_SIZE(abi->arguments); i++)
		site.arguments[i] = in_register(machine, abi->arguments[i]);
	site.arguments[0].base =
		host_arch_of(machine)->first_argument_word ?: site.arguments[0].base;
	return site;
}

static uint8_t word_or_none(const struct machine *machine, uint8_t number)
{
	return number == WIRE_NO_REGISTER ? number : host_word(machine, number);
}

struct wire_argument argument_on_host(const struct machine *machine, struct wire_argument argument)
{
	argument.base = word_or_none(machine, argument.base);
	argument.index = word_or_none(machine, argument.index);
	return argument;
}

/* A negative size marks a signed value. A floating-point one is given as its bits. */
static bool take_argument(const struct machine *machine, struct operands *parser,
			  struct wire_argument *argument)
{
	const char *start = parser->at;
	__s64 size = 0;

	if (!operands_take_number(parser, &size) ||
	    (!operands_take(parser, "@") && !operands_take(parser, "f@"))) {
		parser->at = start;
		size = machine->word_size;
	}
	if (!size || size < -8 || size > 8)
		return false;
	*argument = (struct wire_argument){.base = WIRE_NO_REGISTER,
					   .index = WIRE_NO_REGISTER,
					   .size = (uint8_t)llabs(size),
					   .is_signed = size < 0};
	/* A 32-bit machine's note names only one of the two registers that such a value is in. */
	if (!host_arch_of(machine)->take_operand(parser, argument) ||
	    (argument->size > machine->word_size && !argument->in_memory &&
	     argument->base != WIRE_NO_REGISTER))
		return false;
	*argument = argument_on_host(machine, *argument);
	return operands_take(parser, " ") || !*parser->at;
}

struct wire_site arguments_of_usdt(const struct machine *machine, const char *operands,
				   symbol_distance *find, void *context)
{
	struct operands parser = {operands, find, context};
	struct wire_site site = {0};

	while (*parser.at && site.argument_count < WIRE_ARGUMENT_LIMIT &&
	       take_argument(machine, &parser, &site.arguments[site.argument_count]))
		site.argument_count++;
	return site;
}
