#include "capture/triggers/arguments.h"

static struct wire_argument in_register(uint8_t number)
{
	return (struct wire_argument){
		.base = number, .index = WIRE_NO_REGISTER, .size = HOST_MACHINE->word_size};
}

struct wire_site arguments_by_convention(struct register_list registers, int64_t stack_offset)
{
	struct wire_site site = {.argument_count = WIRE_ARGUMENT_LIMIT};

	for (size_t i = 0; i < WIRE_ARGUMENT_LIMIT; i++) {
		if (i < registers.count) {
			site.arguments[i] = in_register(host_word(registers.numbers[i]));
			continue;
		}
		site.arguments[i] = in_register(host_word(HOST_MACHINE->sp));
		site.arguments[i].in_memory = true;
		site.arguments[i].offset = stack_offset;
		stack_offset += HOST_MACHINE->word_size;
	}
	return site;
}

struct wire_site arguments_of_function(void)
{
	return arguments_by_convention(HOST_MACHINE->arguments, HOST_MACHINE->call_push);
}

struct wire_site arguments_of_syscall(void)
{
	const struct syscall_abi *abi = &HOST_MACHINE->syscall;
	struct wire_site site = {.argument_count = ARRAY_SIZE(abi->arguments)};

	for (size_t i = 0; i < ARRAY_SIZE(abi->arguments); i++)
		site.arguments[i] = in_register(host_word(abi->arguments[i]));
	return site;
}

/* A negative size marks a signed value. A floating-point one is given as its bits. */
static bool take_argument(struct operands *parser, struct wire_argument *argument)
{
	const char *start = parser->at;
	__s64 size = 0;

	if (!operands_take_number(parser, &size) ||
	    (!operands_take(parser, "@") && !operands_take(parser, "f@"))) {
		parser->at = start;
		size = HOST_MACHINE->word_size;
	}
	if (!size || size < -8 || size > 8)
		return false;
	*argument = in_register(WIRE_NO_REGISTER);
	argument->size = (uint8_t)llabs(size);
	argument->is_signed = size < 0;
	if (!host_arch()->take_operand(parser, argument))
		return false;
	return operands_take(parser, " ") || !*parser->at;
}

struct wire_site arguments_of_usdt(const char *operands, symbol_distance *find, void *context)
{
	struct operands parser = {operands, find, context};
	struct wire_site site = {0};

	while (*parser.at && site.argument_count < WIRE_ARGUMENT_LIMIT &&
	       take_argument(&parser, &site.arguments[site.argument_count]))
		site.argument_count++;
	return site;
}
