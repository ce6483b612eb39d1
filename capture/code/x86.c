/* x86-64 and i386. An opcode's map and number say which fields follow, whatever it does. */
#include "capture/code/instruction.h"
#include "formats/machine/numbers.h"

#define LONGEST 15

/*
 * What follows each opcode. m: a ModRM byte; b, w, z: a constant of 8, 16, or 16 to 32 bits; B, Z:
 * both; g, G: as B and Z for a test, else as m; v: a whole word; o: an address; f: a far one; e: 3
 * bytes. p is a prefix, and ! no instruction.
 */
static const char first_map[] = "mmmmbz..mmmmbz.!"
				"mmmmbz..mmmmbz.."
				"mmmmbzp.mmmmbzp."
				"mmmmbzp.mmmmbzp."
				"................"
				"................"
				"..mmppppzZbB...."
				"bbbbbbbbbbbbbbbb"
				"BZBBmmmmmmmmmmmm"
				"..........f....."
				"oooo....bz......"
				"bbbbbbbbvvvvvvvv"
				"BBw.mmBZe.w..b.."
				"mmmmbb!.mmmmmmmm"
				"bbbbbbbbzzfb...."
				"p.pp..gG......mm";
static const char second_map[] = "mmmm!.....!.!m.B"
				 "mmmmmmmmmmmmmmmm"
				 "mmmm!!!!mmmmmmmm"
				 "......!.!!!!!!!!"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "BBBBmmm.mmmmmmmm"
				 "zzzzzzzzzzzzzzzz"
				 "mmmmmmmmmmmmmmmm"
				 "...mBmmm...mBmmm"
				 "mmmmmmmmmmBmmmmm"
				 "mmBmBBBm........"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm";

struct fields {
	bool is_64_bit;
	bool short_operand, short_address, repeats, has_odd_prefix, has_segment;
	bool is_vector; /* it has a VEX, EVEX or XOP prefix */
	uint8_t rex, map, opcode, extension;
	struct wire_argument operand; /* of the ModRM byte, with the encoding's register numbers */
	bool is_relative;	      /* that counts from the next instruction */
	bool has_long_displacement;
	uint64_t constant;
};

#define is_one_of(opcode, bytes) (memchr(bytes, opcode, sizeof(bytes) - 1) != NULL)

/* Returns the byte after them. */
static uint8_t take_prefixes(struct cursor *code, struct fields *fields)
{
	for (;;) {
		uint8_t byte = cursor_u8(code);

		if (fields->is_64_bit && byte >> 4 == 4) {
			fields->rex = byte;
			continue;
		}
		if (first_map[byte] != 'p')
			return byte;
		fields->rex = 0;
		fields->short_operand |= byte == 0x66;
		fields->short_address |= byte == 0x67;
		fields->repeats |= byte == 0xf2 || byte == 0xf3;
		fields->has_segment |= byte == 0x64 || byte == 0x65;
		fields->has_odd_prefix |= is_one_of(byte, "\x26\x2e\x36\x3e\xf0");
	}
}

/* The vector prefixes were once opcodes, and still are where those would be valid. */
static bool starts_vector(const struct fields *fields, uint8_t first, uint8_t next)
{
	if (first == 0x8f)
		return (next & 0x1f) >= 8;
	return (first == 0xc4 || first == 0xc5 || first == 0x62) &&
	       (fields->is_64_bit || next >> 6 == 3);
}

static void take_opcode(struct cursor *code, struct fields *fields)
{
	uint8_t first = take_prefixes(code, fields), next = cursor_left(code) ? *code->at : 0;

	fields->is_vector = starts_vector(fields, first, next);
	if (fields->is_vector) {
		fields->map = first == 0xc5 ? 1 : next & (first == 0x62 ? 7 : 0x1f) ?: 0x1f;
		cursor_take(code, first == 0xc5 ? 1 : first == 0x62 ? 3 : 2);
	} else if (first == 0x0f) {
		fields->map = next == 0x38 ? 2 : next == 0x3a ? 3 : 1;
		cursor_take(code, fields->map > 1);
	}
	fields->opcode = fields->map ? cursor_u8(code) : first;
}

static char form_of(const struct fields *fields)
{
	static const char later_maps[] = "!!mB!mm!BmZ";

	if (fields->map >= sizeof(later_maps) - 1)
		return '!';
	if (fields->map > 1)
		return later_maps[fields->map];
	if (fields->map == 1)
		return second_map[fields->opcode];
	if (fields->is_64_bit &&
	    is_one_of(fields->opcode, "\x06\x07\x0e\x16\x17\x1e\x1f\x27\x2f\x37\x3f\x60\x61\x82\x9a"
				      "\xce\xd4\xd5\xea"))
		return '!';
	return first_map[fields->opcode];
}

static uint64_t take_signed(struct cursor *code, unsigned size)
{
	return size ? sign_extended(cursor_uint(code, size), 8 * size) : 0;
}

static void take_operand(struct cursor *code, struct fields *fields)
{
	struct wire_argument *operand = &fields->operand;
	uint8_t byte = cursor_u8(code), mode = byte >> 6, base = byte & 7;

	fields->extension = byte >> 3 & 7;
	*operand = (struct wire_argument){.index = WIRE_NO_REGISTER, .in_memory = mode != 3};
	if (fields->short_address && !fields->is_64_bit) {
		cursor_take(code, mode == 3 ? 0 : mode ?: base == 6 ? 2 : 0);
		return;
	}
	fields->is_relative = fields->is_64_bit && mode == 0 && base == 5;
	if (mode != 3 && base == 4) {
		byte = cursor_u8(code);
		base = byte & 7;
		operand->scale = byte >> 6;
		operand->index = (uint8_t)((fields->rex & 2) << 2 | (byte >> 3 & 7));
		if (operand->index == 4)
			operand->index = WIRE_NO_REGISTER;
	}

	const bool has_base = mode || base != 5;

	operand->base = has_base ? (uint8_t)((fields->rex & 1) << 3 | base) : WIRE_NO_REGISTER;
	fields->has_long_displacement = mode == 2 || !has_base;
	operand->offset = (__s64)take_signed(code, fields->has_long_displacement ? 4 : mode == 1);
}

static unsigned constant_size(const struct fields *fields, char form)
{
	const unsigned usual = fields->short_operand && !(fields->rex & 8) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return usual;
	case 'g':
	case 'G':
		return fields->extension > 1 ? 0 : form == 'g' ? 1 : usual;
	case 'v':
		return fields->rex & 8 ? 8 : usual;
	case 'f':
		return usual + 2;
	case 'o':
		return (fields->is_64_bit ? 8 : 4) >> fields->short_address;
	default: /* extrq and insertq */
		return fields->map == 1 && fields->opcode == 0x78 && !fields->is_vector &&
				       (fields->short_operand || fields->repeats)
			       ? 2
			       : 0;
	}
}

static enum control control_of(const struct fields *fields)
{
	const uint8_t opcode = fields->opcode;

	if (fields->is_vector || fields->map > 1)
		return CONTROL_NEXT;
	if (fields->map == 1)
		return opcode >> 4 == 8			   ? CONTROL_BRANCH
		       : is_one_of(opcode, "\x0b\xb9\xff") ? CONTROL_TRAP
							   : CONTROL_NEXT;
	if (opcode >> 4 == 7 || opcode >> 2 == 0xe0 >> 2 ||
	    (opcode == 0xc7 && fields->extension == 7)) /* loop and xbegin */
		return CONTROL_BRANCH;
	if (opcode == 0xe8 || (opcode == 0xff && fields->extension == 2))
		return CONTROL_CALL;
	if (opcode == 0xff && fields->extension == 4)
		return CONTROL_COMPUTED;
	if (opcode == 0xe9 || opcode == 0xeb)
		return CONTROL_JUMP;
	if (opcode == 0xc2 || opcode == 0xc3)
		return CONTROL_RETURN;
	return is_one_of(opcode, "\xca\xcb\xcc\xcf\xea\xf4") ? CONTROL_TRAP : CONTROL_NEXT;
}

static void describe_destination(const struct code_place *place, const struct fields *fields,
				 struct decoded *instruction)
{
	struct wire_argument *destination = &instruction->destination;

	*destination = fields->operand;
	destination->size = place->machine->word_size;
	destination->base = x86_encoded_register(destination->base, fields->is_64_bit);
	destination->index = x86_encoded_register(destination->index, fields->is_64_bit);
	if (fields->is_relative) {
		destination->base = RIP;
		destination->offset += instruction->size;
		instruction->slot = instruction->reference;
	} else if (!fields->is_64_bit && destination->in_memory && !fields->has_segment &&
		   destination->index == WIRE_NO_REGISTER) {
		if (destination->base == EBX || destination->base == WIRE_NO_REGISTER)
			instruction->slot = (uint32_t)((destination->base == EBX ? place->got : 0) +
						       (uint64_t)destination->offset);
	}
}

/* Linux 6.1 takes a vector instruction for the jump, call or return that has the same last byte. */
static void judge(const struct fields *fields, struct decoded *instruction)
{
	const uint8_t opcode = fields->opcode;

	if (fields->is_vector) {
		instruction->is_delicate = true;
		instruction->is_harmful =
			opcode >> 4 == 7 ||
			is_one_of(opcode, "\x0f\x90\x9a\x9d\xc2\xc3\xca\xcb\xe8\xe9\xea\xeb\xff");
		instruction->only_uses_vectors =
			fields->map == 1
				? !is_one_of(opcode, "\x2c\x2d\x50\x78\x79\x7e\x93\xc5\xd7")
			: fields->map == 2
				? opcode < 0xe0
				: fields->map == 3 &&
					  !is_one_of(opcode, "\x14\x15\x16\x17\x61\x63\xf0");
		return;
	}
	/* Stepping shows in the flags, keeps signals from a system call, and ends each repeat. */
	instruction->is_harmful =
		fields->map
			? fields->map == 1 && (opcode == 0x05 || opcode == 0x34)
			: is_one_of(opcode, "\x9c\xcd") || (fields->repeats && opcode >> 4 == 0xa);
	instruction->is_delicate = instruction->is_harmful || fields->has_odd_prefix ||
				   instruction->control == CONTROL_TRAP ||
				   (!fields->map && is_one_of(opcode, "\x8e\x9d"));
}

/* Only a program at a fixed address has those as they are. i386 otherwise counts from its GOT. */
static uint64_t reference_of(const struct code_place *place, const struct fields *fields, char form,
			     const struct decoded *instruction)
{
	const uint64_t displacement = (uint64_t)fields->operand.offset;

	if (fields->is_relative)
		return decoded_end(instruction) + displacement;
	if (!place->is_fixed)
		return fields->is_64_bit || !fields->has_long_displacement
			       ? 0
			       : (uint32_t)(place->got + displacement);
	if (fields->has_long_displacement)
		return (uint32_t)displacement;
	return instruction->control == CONTROL_NEXT && strchr("vozZ", form)
		       ? (uint32_t)fields->constant
		       : 0;
}

void decode_x86(const struct code_place *place, struct decoded *instruction)
{
	struct cursor code = cursor_over(place->bytes.at, MIN(cursor_left(&place->bytes), LONGEST));
	struct fields fields = {.is_64_bit = place->machine->word_size == 8};

	take_opcode(&code, &fields);

	const char form = form_of(&fields);

	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g' || form == 'G')
		take_operand(&code, &fields);
	fields.constant = take_signed(&code, constant_size(&fields, form));
	instruction->size = 1;
	if (code.failed || form == '!')
		return;
	instruction->size = (uint8_t)(code.at - place->bytes.at);
	instruction->control = control_of(&fields);
	instruction->reference = reference_of(place, &fields, form, instruction);
	judge(&fields, instruction);
	if (instruction->control <= CONTROL_NEXT)
		return;
	if (instruction->control == CONTROL_RETURN) {
		instruction->destination = destination_in(place->machine, place->machine->sp);
		instruction->destination.in_memory = true;
	} else if (fields.opcode == 0xff) {
		describe_destination(place, &fields, instruction);
	} else {
		instruction->target = (decoded_end(instruction) + fields.constant) &
				      machine_word_mask(place->machine);
	}
}
