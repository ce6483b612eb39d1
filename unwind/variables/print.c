#include "unwind/variables/print.h"

#include "unwind/rules/expression.h"
#include "unwind/variables/dies.h"

#include <inttypes.h>

/* Knows the structs in which Rust and Go keep strings and slices. */

struct sequence {
	uint64_t pointer_offset, length_offset; /* of words in the struct */
	Dwarf_Die element;			/* a plain type, unless it is text */
	bool is_text;
};

/* Adds its offset, and sets its plain type. */
static bool find_child(Dwarf_Die *parent, const char *name, uint64_t *offset, Dwarf_Die *type)
{
	Dwarf_Die child;
	uint64_t own;

	for_each_child (child, parent) {
		if (strcmp(die_name(&child), name) != 0 || !die_field_offset(&child, &own))
			continue;
		*offset += own;
		return die_plain_type(&child, type);
	}
	return false;
}

static bool has_members(Dwarf_Die *type, const char *pointer, const char *length,
			struct sequence *sequence)
{
	Dwarf_Die member;

	*sequence = (struct sequence){0};
	return find_child(type, length, &sequence->length_offset, &member) &&
	       find_child(type, pointer, &sequence->pointer_offset, &member) &&
	       libdw.dwarf_tag(&member) == DW_TAG_pointer_type &&
	       die_plain_type(&member, &sequence->element);
}

/* The wrappers around a Vec's pointer differ from one version of Rust to the next. */
static bool is_rust_vector(Dwarf_Die *type, struct sequence *sequence)
{
	static const char *const wrappers[] = {"buf", "inner", "ptr", "pointer", "pointer"};
	Dwarf_Die inner = *type;

	if (!starts_with(die_name(type), "Vec<") ||
	    !find_child(type, "T", &(uint64_t){0}, &sequence->element))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		find_child(&inner, wrappers[i], &sequence->pointer_offset, &inner);
	return libdw.dwarf_tag(&inner) == DW_TAG_pointer_type &&
	       find_child(type, "len", &sequence->length_offset, &inner);
}

static bool is_rust_sequence(Dwarf_Die *type, struct sequence *sequence)
{
	const char *name = die_name(type);
	Dwarf_Die vector;

	if (has_members(type, "data_ptr", "length", sequence)) {
		sequence->is_text = !strcmp(name, "&str") || !strcmp(name, "&mut str") ||
				    strstr(name, "Box<str,");
		/* Other unsized types, such as Path, have the same two. */
		return sequence->is_text || starts_with(name, "&[") ||
		       starts_with(name, "&mut [") || strstr(name, "Box<[");
	}
	*sequence = (struct sequence){.is_text = !strcmp(name, "String")};
	if (!sequence->is_text)
		return is_rust_vector(type, sequence);
	if (!find_child(type, "vec", &sequence->pointer_offset, &vector))
		return false;
	sequence->length_offset = sequence->pointer_offset;
	return is_rust_vector(&vector, sequence);
}

/* False if a plain struct type is none of them. */
static bool sequence_of(Dwarf_Die *type, int language, struct sequence *sequence)
{
	const unsigned go_kind = 0x2900, go_slice = 23, go_string = 24;

	if (language != DW_LANG_Go)
		return language == DW_LANG_Rust && is_rust_sequence(type, sequence);

	uint64_t kind = die_number_or(type, go_kind, 0);

	if ((kind != go_slice && kind != go_string) ||
	    !has_members(type, kind == go_string ? "str" : "array", "len", sequence))
		return false;
	sequence->is_text = kind == go_string;
	return true;
}

#define DEPTH_LIMIT 20
#define TEXT_LIMIT (16 * KIB)
#define REPEATS_SHOWN 9

struct printer {
	struct buffer *out;
	struct activation *activation;
	const struct live_thread *thread;
	bool is_rust;
	int depth;
	bool has_part;	      /* that is present */
	enum absence absence; /* of the first part that isn't */
};

/* Some of a value's bytes. */
struct part {
	const struct value *value;
	uint64_t offset;
};

static enum absence add_typed(struct printer *printer, struct type *type, struct part part);

static inline void add(struct printer *printer, const char *text)
{
	buffer_add_text(printer->out, text);
}

/* Puts the reason in the place of what was written of a part since `start`. */
static void settle(struct printer *printer, size_t start, enum absence absence)
{
	static const char *const texts[] = {[OPTIMIZED_OUT] = "<optimized out>",
					    [NOT_RECORDED] = "<not recorded>",
					    [UNSUPPORTED] = "<unsupported>"};

	if (!absence)
		return;
	printer->out->size = start;
	printer->absence = printer->absence ?: absence;
	add(printer, texts[absence]);
}

static void add_part(struct printer *printer, struct type *type, struct part part)
{
	size_t start = printer->out->size;

	printer->depth++;
	settle(printer, start, add_typed(printer, type, part));
	printer->depth--;
}

static bool is_full(struct printer *printer)
{
	if (printer->out->size < TEXT_LIMIT && !printer->out->failed &&
	    inspector_step(printer->activation->inspector))
		return false;
	add(printer, "...");
	return true;
}

static enum absence read_word(const struct printer *printer, struct part part, uint64_t offset,
			      uint64_t *word)
{
	*word = 0;
	return value_read(part.value, printer->thread, part.offset + offset,
			  printer->thread->machine->word_size, word);
}

static enum absence add_scalar(struct printer *printer, struct type *type, const uint8_t *bytes,
			       uint64_t size)
{
	NEED(scalar_add(printer->out, printer->activation, type, bytes, size));
	printer->has_part = true;
	return PRESENT;
}

static enum absence add_characters(struct printer *printer, struct part part, uint64_t length)
{
	uint8_t bytes[ELEMENT_LIMIT + 1];
	enum absence absence = PRESENT;
	size_t size = 0;

	for (; size < MIN(length, sizeof(bytes)); size++)
		if ((absence = value_read(part.value, printer->thread, part.offset + size, 1,
					  &bytes[size])) ||
		    !bytes[size])
			break;
	if (!size)
		NEED(absence);
	printer->has_part = true;
	scalar_add_quoted(printer->out, bytes, MIN(size, ELEMENT_LIMIT),
			  absence || size > ELEMENT_LIMIT);
	return PRESENT;
}

static enum absence add_array(struct printer *printer, const struct array_shape *shape,
			      size_t dimension, struct part part);

static void add_element(struct printer *printer, const struct array_shape *shape, size_t dimension,
			struct type *element, struct part part)
{
	size_t start = printer->out->size;

	if (dimension + 1 == shape->rank)
		add_part(printer, element, part);
	else
		settle(printer, start, add_array(printer, shape, dimension + 1, part));
}

/* The elements at the end of the text that read the same. */
struct repeats {
	size_t start, size, count;
};

static void close_repeats(struct buffer *out, const struct repeats *repeats)
{
	if (repeats->count > REPEATS_SHOWN) {
		out->size = repeats->start + repeats->size;
		buffer_printf(out, " <repeats %zu times>", repeats->count);
	}
}

/* Takes in the element that was written from `start` on, after a comma. */
static void note_element(struct buffer *out, struct repeats *repeats, size_t start)
{
	size_t size = out->size - start;

	if (out->failed)
		return;
	if (repeats->count && size == repeats->size &&
	    !memcmp(out->data + repeats->start, out->data + start, size)) {
		if (++repeats->count > REPEATS_SHOWN)
			out->size = repeats->start + size;
		return;
	}
	if (repeats->count > REPEATS_SHOWN) {
		CLEANUP(buffer_free) struct buffer element = {0};

		buffer_add(&element, out->data + start, size);
		close_repeats(out, repeats);
		buffer_add_text(out, ", ");
		start = out->size;
		buffer_add(out, element.data, element.size);
		out->failed |= element.failed;
	}
	*repeats = (struct repeats){start, size, 1};
}

static enum absence add_array(struct printer *printer, const struct array_shape *shape,
			      size_t dimension, struct part part)
{
	uint64_t length = shape->lengths[dimension], stride, index = 0;
	Dwarf_Die plain = shape->element;
	struct type *element = type_from(printer->activation->inspector, &plain);
	struct repeats repeats = {0};

	if (!element)
		return UNSUPPORTED;
	if (dimension + 1 == shape->rank && element->is_text && length)
		return add_characters(printer, part, length);
	NEED(type_size(printer->activation, &plain, &stride));
	for (size_t i = dimension + 1; i < shape->rank; i++)
		stride *= shape->lengths[i];
	add(printer, printer->is_rust ? "[" : "{");
	for (; index < MIN(length, ELEMENT_LIMIT) && printer->out->size < TEXT_LIMIT &&
	       inspector_step(printer->activation->inspector);
	     index++, part.offset += stride) {
		add(printer, index ? ", " : "");

		size_t start = printer->out->size;

		add_element(printer, shape, dimension, element, part);
		note_element(printer->out, &repeats, start);
	}
	close_repeats(printer->out, &repeats);
	add(printer, index < length ? "..." : "");
	add(printer, printer->is_rust ? "]" : "}");
	return PRESENT;
}

static enum absence add_sequence(struct printer *printer, const struct sequence *sequence,
				 struct part part)
{
	struct array_shape shape = {.element = sequence->element, .rank = 1};
	struct value elements = {.in_memory = true};
	size_t start = printer->out->size;
	uint8_t byte;

	NEED(read_word(printer, part, sequence->length_offset, shape.lengths));
	if (shape.lengths[0])
		NEED(read_word(printer, part, sequence->pointer_offset, &elements.address));
	printer->has_part = true;
	if (shape.lengths[0] && value_read(&elements, printer->thread, 0, 1, &byte))
		buffer_printf(printer->out, "0x%" PRIx64 " <%" PRIu64 " not recorded>",
			      elements.address, shape.lengths[0]);
	else if (sequence->is_text)
		settle(printer, start,
		       scalar_add_text_at(printer->out, printer->thread, elements.address,
					  MIN(shape.lengths[0], SIZE_MAX - 1)));
	else
		return add_array(printer, &shape, 0, (struct part){&elements, 0});
	return PRESENT;
}

static enum absence add_bit_field(struct printer *printer, struct member *field, struct part part)
{
	Dwarf_Die *member = &field->die;
	struct type *type = field->type;
	const uint64_t count = die_number_or(member, DW_AT_bit_size, 0);
	uint64_t first = die_number_or(member, DW_AT_data_bit_offset, 0), from_top, size, bits;
	uint8_t bytes[SCALAR_LIMIT] = {0};

	if (!type->is_open)
		type_open(printer->activation, type);
	NEED(type_size(printer->activation, &type->die, &size));
	if (die_number(member, DW_AT_bit_offset, &from_top))
		first = 8 * die_number_or(member, DW_AT_byte_size, size) - from_top - count;
	NEED(value_read_bits(part.value, printer->thread, 8 * part.offset + first, count, &bits));
	if (type->is_signed)
		bits = (uint64_t)bits_signed(bits, count);
	if (size - 1 >= sizeof(bits))
		return UNSUPPORTED;
	return add_scalar(printer, type, memcpy(bytes, &bits, size), size);
}

static void add_field(struct printer *printer, struct member *field, struct part part)
{
	size_t start = printer->out->size;

	part.offset += field->number;
	if (!field->type)
		settle(printer, start, UNSUPPORTED);
	else if (field->is_bit_field)
		settle(printer, start, add_bit_field(printer, field, part));
	else
		add_part(printer, field->type, part);
}

static void add_field_name(struct printer *printer, const struct member *field)
{
	if (field->is_base)
		add(printer, "<");
	buffer_add(printer->out, field->name, field->name_size);
	if (field->is_base)
		add(printer, "> = ");
	else if (field->name_size && printer->is_rust)
		add(printer, ": ");
	else if (field->name_size)
		add(printer, " = ");
}

static enum absence read_discriminant(struct printer *printer, Dwarf_Die *member, struct part part,
				      uint64_t *size, uint64_t *number)
{
	uint64_t offset;
	Dwarf_Die type;

	if (!die_plain_type(member, &type) || !die_field_offset(member, &offset) ||
	    !die_number(&type, DW_AT_byte_size, size) || *size > sizeof(*number))
		return UNSUPPORTED;
	return value_read(part.value, printer->thread, part.offset + offset, *size, number);
}

/* Each variant of a Rust enum has one member, whose type has the variant's name. */
static enum absence add_variant(struct printer *printer, Dwarf_Die *variants, struct part part)
{
	Dwarf_Die member, variant, chosen = {0};
	uint64_t size = 0, number = 0, own;

	if (die_reference(variants, DW_AT_discr, &member))
		NEED(read_discriminant(printer, &member, part, &size, &number));
	for_each_child (variant, variants) {
		if (libdw.dwarf_tag(&variant) != DW_TAG_variant)
			continue;
		if (die_number(&variant, DW_AT_discr_value, &own)
			    ? bits_cut(own, 8 * size) == number
			    : !chosen.addr)
			chosen = variant;
	}
	if (!chosen.addr || libdw.dwarf_child(&chosen, &member))
		return UNSUPPORTED;
	printer->has_part |= size > 0;

	struct member field = member_from(printer->activation->inspector, &member);

	add_field(printer, &field, part);
	return PRESENT;
}

static enum absence add_struct(struct printer *printer, struct type *type, struct part part)
{
	const char *name = type->name, *closing = printer->is_rust ? "" : "{}";
	struct sequence sequence;
	const bool is_tuple =
		printer->is_rust && type->member_count && !strcmp(type->members->name, "__0");

	if (sequence_of(&type->die, printer->activation->at->language, &sequence))
		return add_sequence(printer, &sequence, part);
	if (type->variants.addr)
		return add_variant(printer, &type->variants, part);
	if (printer->is_rust && strchr("&*", *name))
		add(printer, "pointer");
	else if (printer->is_rust && *name != '(')
		buffer_add(printer->out, name, strcspn(name, "<"));
	for (size_t i = 0; i < type->member_count; i++) {
		add(printer, i ? ", " : is_tuple ? "(" : printer->is_rust ? " {" : "{");
		closing = is_tuple ? ")" : "}";
		if (is_full(printer))
			break;
		if (!is_tuple)
			add_field_name(printer, &type->members[i]);
		add_field(printer, &type->members[i], part);
	}
	add(printer, closing);
	return PRESENT;
}

static enum absence add_reference(struct printer *printer, struct type *type, struct part part)
{
	struct value target = {.in_memory = true};

	NEED(read_word(printer, part, 0, &target.address));
	printer->has_part = true;
	add(printer, "@0x");
	buffer_add_hex(printer->out, target.address);
	/* Objects that refer to each other would fill the text. */
	if (printer->depth == 1 && type->target && type->target->tag != DW_TAG_subroutine_type) {
		add(printer, ": ");
		add_part(printer, type->target, (struct part){&target, 0});
	}
	return PRESENT;
}

static enum absence add_typed(struct printer *printer, struct type *type, struct part part)
{
	uint8_t bytes[SCALAR_LIMIT] = {0};
	struct array_shape shape;
	const int tag = type->tag;

	if (printer->depth > DEPTH_LIMIT && (type_is_struct(type) || tag == DW_TAG_array_type)) {
		add(printer, "{...}");
		return PRESENT;
	}
	if (!type->is_open)
		type_open(printer->activation, type);
	if (type_is_struct(type))
		return type->absence ?: add_struct(printer, type, part);
	if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
		return add_reference(printer, type, part);
	if (tag == DW_TAG_array_type) {
		NEED(type_array_shape(printer->activation, &type->die, &shape));
		return add_array(printer, &shape, 0, part);
	}
	NEED(type->absence);

	const uint64_t size = type->size;

	if (!size) {
		add(printer, "()");
		return PRESENT;
	}
	if (size > sizeof(bytes))
		return UNSUPPORTED;
	NEED(value_read(part.value, printer->thread, part.offset, size, bytes));
	return add_scalar(printer, type, bytes, size);
}

enum absence value_print(struct buffer *out, struct activation *activation, struct type *type,
			 const struct value *value)
{
	struct printer printer = {out, activation, &activation->inspector->thread,
				  .is_rust = activation->at->language == DW_LANG_Rust};

	if (!type)
		return UNSUPPORTED;
	add_part(&printer, type, (struct part){value, 0});
	return printer.has_part ? PRESENT : printer.absence;
}
