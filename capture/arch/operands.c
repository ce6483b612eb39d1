#include "capture/arch/operands.h"

#include <ctype.h>
#include <stdio.h>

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
