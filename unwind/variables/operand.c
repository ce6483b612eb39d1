#include "unwind/variables/operand.h"

#include <math.h>

enum absence operand_set_type(struct operand *operand, Dwarf_Die *type)
{
	uint64_t encoding = die_number_or(type, DW_AT_encoding, 0);
	uint64_t size = die_number_or(type, DW_AT_byte_size, 0);

	operand->size = (uint8_t)size;
	operand->kind = encoding == DW_ATE_float ? OPERAND_FLOAT
			: encoding == DW_ATE_signed || encoding == DW_ATE_signed_char
				? OPERAND_SIGNED
				: OPERAND_UNSIGNED;
	if (operand->kind == OPERAND_FLOAT)
		return size == sizeof(float) || size == sizeof(double) ? PRESENT : UNSUPPORTED;
	return size - 1 < sizeof(operand->bits) && encoding != DW_ATE_complex_float ? PRESENT
										    : UNSUPPORTED;
}

static int64_t as_signed(struct operand operand)
{
	return bits_signed(operand.bits, 8 * operand.size);
}

static double as_double(struct operand operand)
{
	double wide;
	float narrow;

	if (operand.kind != OPERAND_FLOAT)
		return operand.kind == OPERAND_SIGNED ? (double)as_signed(operand)
						      : (double)operand.bits;
	memcpy(&wide, &operand.bits, sizeof(wide));
	memcpy(&narrow, &operand.bits, sizeof(narrow));
	return operand.size == sizeof(narrow) ? narrow : wide;
}

static void set_double(struct operand *operand, double wide)
{
	float narrow = (float)wide;

	operand->bits = operand->size == sizeof(narrow) ? load_u32(&narrow) : load_u64(&wide);
}

enum absence operand_convert(struct operand from, struct operand *result)
{
	uint64_t bits = from.kind == OPERAND_SIGNED ? (uint64_t)as_signed(from) : from.bits;

	if (result->kind == OPERAND_FLOAT) {
		set_double(result, as_double(from));
		return PRESENT;
	}
	if (from.kind == OPERAND_FLOAT) {
		if (!(fabs(as_double(from)) < 0x1p63))
			return UNSUPPORTED;
		bits = (uint64_t)(int64_t)as_double(from);
	}
	result->bits = bits_cut(bits, 8 * result->size);
	return PRESENT;
}

static enum absence compare(uint8_t operation, struct operand *a, struct operand b)
{
	double x = as_double(*a), y = as_double(b);
	int order = a->kind == OPERAND_FLOAT	  ? COMPARE(x, y)
		    : a->kind == OPERAND_UNSIGNED ? COMPARE(a->bits, b.bits)
						  : COMPARE(as_signed(*a), as_signed(b));
	const bool results[] = {order == 0, order >= 0, order > 0,
				order <= 0, order < 0,	order != 0};

	if (isunordered(x, y))
		return UNSUPPORTED;
	*a = (struct operand){results[operation - DW_OP_eq], sizeof(a->bits), OPERAND_GENERIC};
	return PRESENT;
}

static enum absence calculate_floats(uint8_t operation, struct operand *a, double x, double y)
{
	switch (operation) {
	case DW_OP_plus:
		x += y;
		break;
	case DW_OP_minus:
		x -= y;
		break;
	case DW_OP_mul:
		x *= y;
		break;
	case DW_OP_div:
		x /= y;
		break;
	case DW_OP_neg:
		x = -x;
		break;
	case DW_OP_abs:
		x = fabs(x);
		break;
	default:
		return UNSUPPORTED;
	}
	set_double(a, x);
	return PRESENT;
}

static enum absence divide(uint8_t operation, struct operand *a, struct operand b)
{
	bool is_signed =
		a->kind == OPERAND_SIGNED || (a->kind == OPERAND_GENERIC && operation == DW_OP_div);
	__int128 x = is_signed ? (__int128)as_signed(*a) : a->bits,
		 y = is_signed ? (__int128)as_signed(b) : b.bits;

	if (!y)
		return OPTIMIZED_OUT;
	a->bits = bits_cut((uint64_t)(operation == DW_OP_div ? x / y : x % y), 8 * a->size);
	return PRESENT;
}

enum absence operand_calculate(uint8_t operation, struct operand *a, struct operand b)
{
	uint64_t x = a->bits, y = b.bits;

	if (operation >= DW_OP_eq && operation <= DW_OP_ne)
		return compare(operation, a, b);
	if (a->kind == OPERAND_FLOAT)
		return calculate_floats(operation, a, as_double(*a), as_double(b));
	switch (operation) {
	case DW_OP_div:
	case DW_OP_mod:
		return divide(operation, a, b);
	case DW_OP_plus:
		x += y;
		break;
	case DW_OP_minus:
		x -= y;
		break;
	case DW_OP_mul:
		x *= y;
		break;
	case DW_OP_and:
		x &= y;
		break;
	case DW_OP_or:
		x |= y;
		break;
	case DW_OP_xor:
		x ^= y;
		break;
	case DW_OP_not:
		x = ~x;
		break;
	case DW_OP_neg:
		x = -x;
		break;
	case DW_OP_abs:
		x = a->kind != OPERAND_UNSIGNED && as_signed(*a) < 0 ? -x : x;
		break;
	case DW_OP_shl:
		x = y < 64 ? x << y : 0;
		break;
	case DW_OP_shr:
		x = y < 64 ? x >> y : 0;
		break;
	case DW_OP_shra:
		x = (uint64_t)(as_signed(*a) >> MIN(y, 63));
		break;
	default:
		return UNSUPPORTED;
	}
	a->bits = bits_cut(x, 8 * a->size);
	return PRESENT;
}
