#include "unwind/rules/expression.h"

#include <dwarf.h>
#include <math.h>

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

static bool is_comparison(uint8_t operation)
{
	return operation >= DW_OP_eq && operation <= DW_OP_ne;
}

static enum absence compare(uint8_t operation, struct operand *a, struct operand b)
{
	/* From DW_OP_eq to DW_OP_ne: a bit for each of less, equal and greater that makes it true.
	 */
	static const uint8_t orders[] = {2, 6, 4, 3, 1, 5};
	int order = a->kind == OPERAND_FLOAT	  ? COMPARE(as_double(*a), as_double(b))
		    : a->kind == OPERAND_UNSIGNED ? COMPARE(a->bits, b.bits)
						  : COMPARE(as_signed(*a), as_signed(b));

	if (a->kind == OPERAND_FLOAT && isunordered(as_double(*a), as_double(b)))
		return UNSUPPORTED;
	a->bits = orders[operation - DW_OP_eq] >> (order + 1) & 1;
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

/* Replaces `a` with the result. An operation that takes one operand ignores `b`. */
static enum absence operand_calculate(uint8_t operation, struct operand *a, struct operand b)
{
	uint64_t x = a->bits, y = b.bits;

	if (is_comparison(operation))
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

enum absence evaluator_push(struct evaluator *evaluator, struct operand operand)
{
	if (evaluator->height == EXPRESSION_STACK_LIMIT)
		return UNSUPPORTED;
	operand.bits = bits_cut(operand.bits, 8 * operand.size);
	evaluator->stack[evaluator->height++] = operand;
	return PRESENT;
}

enum absence evaluator_pop(struct evaluator *evaluator, struct operand *operand)
{
	if (!evaluator->height)
		return UNSUPPORTED;
	*operand = evaluator->stack[--evaluator->height];
	return PRESENT;
}

enum absence evaluator_push_register(struct evaluator *evaluator, uint64_t number, uint64_t offset,
				     struct operand as)
{
	NEED(evaluator->read_register(evaluator->context, number, &as.bits));
	as.bits += offset;
	return evaluator_push(evaluator, as);
}

enum absence evaluator_push_memory(struct evaluator *evaluator, uint64_t size, struct operand as)
{
	struct operand address;

	NEED(evaluator_pop(evaluator, &address));
	if (!size || size > as.size)
		return UNSUPPORTED;
	NEED(evaluator->read_memory(evaluator->context, address.bits, size, &as.bits));
	return evaluator_push(evaluator, as);
}

static enum absence pick(struct evaluator *evaluator, uint64_t depth)
{
	return depth < evaluator->height
		       ? evaluator_push(evaluator, evaluator->stack[evaluator->height - 1 - depth])
		       : UNSUPPORTED;
}

/* Moves the top operand below the next `count`. */
static enum absence bury(struct evaluator *evaluator, size_t count)
{
	if (evaluator->height <= count)
		return UNSUPPORTED;

	struct operand top = evaluator->stack[evaluator->height - 1],
		       *place = &evaluator->stack[evaluator->height - 1 - count];

	memmove(place + 1, place, count * sizeof(*place));
	*place = top;
	return PRESENT;
}

static enum absence calculate(struct evaluator *evaluator, const struct expression_step *step)
{
	uint8_t operation = step->opcode == DW_OP_plus_uconst ? DW_OP_plus : step->opcode;
	struct operand b = evaluator_word(evaluator, step->number);

	if (step->opcode != DW_OP_plus_uconst && operation != DW_OP_neg && operation != DW_OP_not &&
	    operation != DW_OP_abs)
		NEED(evaluator_pop(evaluator, &b));
	if (!evaluator->height)
		return UNSUPPORTED;

	struct operand *a = &evaluator->stack[evaluator->height - 1];

	NEED(operand_calculate(operation, a, b));
	if (is_comparison(operation))
		*a = evaluator_word(evaluator, a->bits);
	return PRESENT;
}

enum absence evaluator_run(struct evaluator *evaluator, const struct expression_step *step,
			   bool *jumps)
{
	struct operand operand = evaluator_word(evaluator, 0);

	switch (step->opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return evaluator_push(evaluator,
				      evaluator_word(evaluator, step->opcode - DW_OP_lit0));
	case DW_OP_const1u ... DW_OP_consts:
		return evaluator_push(evaluator, evaluator_word(evaluator, step->number));
	case DW_OP_breg0 ... DW_OP_breg31:
		return evaluator_push_register(evaluator, step->opcode - DW_OP_breg0, step->number,
					       operand);
	case DW_OP_bregx:
		return evaluator_push_register(evaluator, step->number, step->number2, operand);
	case DW_OP_deref:
		return evaluator_push_memory(evaluator, operand.size, operand);
	case DW_OP_deref_size:
		return evaluator_push_memory(evaluator, step->number, operand);
	case DW_OP_dup:
		return pick(evaluator, 0);
	case DW_OP_over:
		return pick(evaluator, 1);
	case DW_OP_pick:
		return pick(evaluator, step->number);
	case DW_OP_drop:
		return evaluator_pop(evaluator, &operand);
	case DW_OP_swap:
		return bury(evaluator, 1);
	case DW_OP_rot:
		return bury(evaluator, 2);
	case DW_OP_bra:
		NEED(evaluator_pop(evaluator, &operand));
		*jumps = operand.bits;
		return PRESENT;
	case DW_OP_skip:
		*jumps = true;
		return PRESENT;
	case DW_OP_nop:
		return PRESENT;
	default:
		return calculate(evaluator, step);
	}
}
