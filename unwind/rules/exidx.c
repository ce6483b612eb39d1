#include "unwind/rules/rule.h"

#include "formats/machine/numbers.h"

#define WORD 4
#define ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define COMPACT BIT(31)
#define FINISH 0xb0

/* An entry's instructions: bytes that are packed into words from the top down. */
struct opcodes {
	struct cursor words;
	uint32_t word;
	unsigned left; /* in that word */
};

/* The row's CFA is the virtual SP, and slots count from its register until the end. */
struct unwinding {
	struct opcodes opcodes;
	struct row *row;
	bool has_popped;
};

/* A signed distance of 31 bits from where it is stored. */
static uint64_t follow(uint64_t address, uint32_t word)
{
	return (uint32_t)(address + (uint64_t)signed_field(word, 0, 31));
}

struct entry {
	uint64_t start, place; /* of its code, and of its word */
	uint32_t word;
};

static struct entry entry_at(const GElf_Phdr *segment, struct cursor table, size_t index)
{
	const uint8_t *words = table.at + index * ENTRY_SIZE;
	uint64_t address = segment->p_vaddr + index * ENTRY_SIZE;

	return (struct entry){follow(address, load_u32(words)) & ~THUMB_BIT, address + WORD,
			      load_u32(words + WORD)};
}

static struct entry find_entry(const struct elf_image *image, uint64_t address)
{
	const GElf_Phdr *segment =
		image->machine == &machine_arm ? elf_image_segment(image, PT_ARM_EXIDX) : NULL;
	struct cursor table =
		segment ? elf_image_at(image, segment->p_vaddr) : cursor_over(NULL, 0);
	size_t low = 0,
	       high = segment ? MIN(segment->p_memsz, cursor_left(&table)) / ENTRY_SIZE : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (entry_at(segment, table, middle).start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? entry_at(segment, table, low - 1) : (struct entry){.word = CANNOT_UNWIND};
}

uint64_t exidx_entry_start(const struct elf_image *image, uint64_t address)
{
	return find_entry(image, address).start;
}

/* GNU's personality routines keep their instructions as the longer compact models do. */
static bool find_opcodes(const struct elf_image *image, uint64_t address, struct opcodes *opcodes)
{
	struct cursor words = cursor_over("", 0);
	const struct entry entry = find_entry(image, address);
	uint32_t word = entry.word, more = 0;

	if (word == CANNOT_UNWIND)
		return false;
	if (!(word & COMPACT)) {
		words = elf_image_at(image, follow(entry.place, word));
		word = cursor_u32(&words);
	}
	*opcodes = (struct opcodes){.word = word, .left = 3};
	if (!(word & COMPACT)) {
		opcodes->word = cursor_u32(&words);
		more = opcodes->word >> 24;
	} else if (field(word, 24, 7)) {
		opcodes->left = 2;
		more = field(word, 16, 8);
	}
	opcodes->words = cursor_split(&words, (uint64_t)more * WORD);
	return word && !words.failed && (!(word & COMPACT) || field(word, 24, 7) <= 2);
}

static uint8_t take_opcode(struct opcodes *opcodes)
{
	if (!opcodes->left && !cursor_left(&opcodes->words))
		return FINISH;
	if (!opcodes->left) {
		opcodes->word = cursor_u32(&opcodes->words);
		opcodes->left = WORD;
	}
	return (uint8_t)(opcodes->word >> 8 * --opcodes->left);
}

static bool skip(struct unwinding *unwinding, int64_t bytes)
{
	unwinding->row->cfa.offset += bytes;
	return true;
}

/* Only signal frames pop SP, and those are known by their code. */
static bool pop(struct unwinding *unwinding, uint32_t list)
{
	struct row *row = unwinding->row;

	for (uint32_t rest = list; rest; rest &= rest - 1) {
		uint8_t number = (uint8_t)__builtin_ctz(rest);

		row->registers[number == ARM_PC ? ARM_LINK : number] = at_cfa(row->cfa.offset);
		skip(unwinding, WORD);
	}
	unwinding->has_popped = true;
	return list && !(list & BIT(ARM_SP));
}

static bool skip_far(struct unwinding *unwinding)
{
	uint32_t words = 0;

	for (unsigned shift = 0; shift < 28; shift += 7) {
		uint8_t byte = take_opcode(&unwinding->opcodes);

		words |= field(byte, 0, 7) << shift;
		if (byte < 0x80)
			return skip(unwinding, 0x204 + (int64_t)words * WORD);
	}
	return false;
}

static bool move_to(struct unwinding *unwinding, uint8_t number)
{
	unwinding->row->cfa = from_register(number, 0);
	return !unwinding->has_popped && number != ARM_SP && number != ARM_PC;
}

static bool run(struct unwinding *unwinding, uint8_t opcode)
{
	struct opcodes *opcodes = &unwinding->opcodes;
	const int64_t doubles = 8 * (int64_t)(field(opcode, 0, 3) + 1);
	uint8_t operand;

	switch (opcode) {
	case 0x00 ... 0x7f:
		return skip(unwinding,
			    (opcode < 0x40 ? WORD : -WORD) * (int64_t)(field(opcode, 0, 6) + 1));
	case 0x80 ... 0x8f:
		return pop(unwinding, field(opcode, 0, 4) << 12 | (uint32_t)take_opcode(opcodes)
									  << 4);
	case 0x90 ... 0x9f:
		return move_to(unwinding, field(opcode, 0, 4));
	case 0xa0 ... 0xaf:
		return pop(unwinding, ((2U << field(opcode, 0, 3)) - 1) << 4 | field(opcode, 3, 1)
										       << ARM_LINK);
	case 0xb1:
		operand = take_opcode(opcodes);
		return operand < 0x10 && pop(unwinding, operand);
	case 0xb2:
		return skip_far(unwinding);
	/* The rest pop registers of VFP or iWMMXt. Those of FSTMFDX have a word more. */
	case 0xb3:
	case 0xc6:
	case 0xc8:
	case 0xc9:
		return skip(unwinding, 8 * (int64_t)(field(take_opcode(opcodes), 0, 4) + 1) +
					       (opcode == 0xb3 ? WORD : 0));
	case 0xb8 ... 0xbf:
		return skip(unwinding, doubles + WORD);
	case 0xc0 ... 0xc5:
	case 0xd0 ... 0xd7:
		return skip(unwinding, doubles);
	case 0xc7:
		return skip(unwinding, WORD * (int64_t)count_bits(take_opcode(opcodes)));
	default:
		return false;
	}
}

bool exidx_find_row(const struct elf_image *image, uint64_t address, struct row *row)
{
	struct unwinding unwinding = {.row = row};

	if (!find_opcodes(image, address, &unwinding.opcodes))
		return false;
	row_at_entry(&machine_arm, row);
	for (uint8_t opcode; (opcode = take_opcode(&unwinding.opcodes)) != FINISH;)
		if (!run(&unwinding, opcode))
			return false;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		if (row->registers[i].kind == LOCATION_AT_CFA)
			row->registers[i].offset -= row->cfa.offset;
	return true;
}
