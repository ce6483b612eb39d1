#include "unwind/runtimes/go/table.h"

#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define INLINE_DEPTH_LIMIT 256
#define RUN_LIMIT MIB

static const char *string_at(struct cursor bytes, uint64_t offset)
{
	const char *text = cursor_string_at(bytes, offset);

	return *text ? text : NULL;
}

static enum go_format format_of(uint32_t magic)
{
	switch (magic) {
	case 0xfffffffa:
		return GO_1_16;
	case 0xfffffff0:
		return GO_1_18;
	case 0xfffffff1:
		return GO_1_20;
	default:
		return GO_NONE;
	}
}

static size_t address_size(const struct go_table *table)
{
	return table->format == GO_1_16 ? table->word_size : 4;
}

bool go_table_open(struct go_table *table, struct cursor bytes)
{
	struct cursor header = bytes;
	struct go_table found = {.format = format_of(cursor_u32(&header))};
	struct cursor *parts[] = {&found.names, &found.units, &found.files, &found.values,
				  &found.functions};
	uint16_t padding = cursor_u16(&header);

	*table = (struct go_table){0};
	found.quantum = cursor_u8(&header);
	found.word_size = cursor_u8(&header);
	if (!found.format || padding || !found.quantum ||
	    (found.word_size != 4 && found.word_size != 8))
		return false;
	found.count = cursor_uint(&header, found.word_size);
	cursor_uint(&header, found.word_size); /* the number of files */
	if (found.format != GO_1_16)
		found.text = cursor_uint(&header, found.word_size);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		*parts[i] = cursor_from(bytes, cursor_uint(&header, found.word_size));
	if (header.failed || !found.count ||
	    found.count >= cursor_left(&found.functions) / (2 * address_size(&found)))
		return false;
	*table = found;
	return true;
}

/* The index holds an address and an offset for each function, and then the last one's end. */
static uint64_t index_word(const struct go_table *table, uint64_t number)
{
	struct cursor word = cursor_from(table->functions, number * address_size(table));

	return cursor_uint(&word, address_size(table));
}

static void read_inline_tables(const struct go_table *table, struct cursor lists,
			       uint32_t pcdata_count, struct go_function *function)
{
	struct cursor pcdata = cursor_split(&lists, 4 * (uint64_t)pcdata_count);
	size_t size = address_size(table);

	pcdata = cursor_from(pcdata, sizeof(uint32_t) * PCDATA_INLINE_INDEX);
	function->inline_indexes = cursor_u32(&pcdata);
	cursor_take(&lists, (size_t)(lists.at - table->functions.at) % size);
	cursor_take(&lists, FUNCDATA_INLINE_TREE * size);
	function->inlined_calls =
		cursor_from(table->data, cursor_uint(&lists, size) - table->data_origin);
}

static bool read_function(const struct go_table *table, uint64_t number,
			  struct go_function *function)
{
	struct cursor record = cursor_from(table->functions, index_word(table, 2 * number + 1));

	*function = (struct go_function){.start = table->text + index_word(table, 2 * number)};
	cursor_take(&record, address_size(table));
	function->name = string_at(table->names, cursor_u32(&record));
	cursor_take(&record, 8); /* the arguments' size, and where deferred calls return */
	function->frame_sizes = cursor_u32(&record);
	function->files = cursor_u32(&record);
	function->lines = cursor_u32(&record);

	uint32_t pcdata_count = cursor_u32(&record);

	function->unit = cursor_u32(&record);
	function->start_line = table->format == GO_1_20 ? cursor_u32(&record) : 0;
	cursor_u8(&record); /* its kind */
	function->writes_sp = cursor_u16(&record) & FLAG_WRITES_SP;
	if (cursor_u8(&record) > FUNCDATA_INLINE_TREE)
		read_inline_tables(table, record, pcdata_count, function);
	return function->name && !record.failed;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
	uint64_t low = 0, high = table->count, offset = address - table->text;

	if (!high || offset < index_word(table, 0) || offset >= index_word(table, 2 * high))
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (index_word(table, 2 * middle) <= offset)
			low = middle;
		else
			high = middle;
	}
	/* The linker also lists the C functions that it links itself, but knows nothing of them. */
	return read_function(table, low, function) && function->frame_sizes;
}

uint64_t go_table_instruction(const struct go_table *table, struct place place)
{
	struct go_function function;
	bool made_up = go_table_find(table, place.address, &function) &&
		       function.start == place.address &&
		       (strcmp(function.name, "runtime.systemstack_switch") == 0 ||
			strstr(function.name, "runtime.sigreturn") == function.name);

	return made_up ? place.address : place_instruction(place);
}

bool go_table_run(const struct go_table *table, const struct go_function *function, uint32_t offset,
		  uint64_t address, struct go_run *run)
{
	struct cursor steps = cursor_from(table->values, offset);

	*run = (struct go_run){.value = -1, .end = function->start};
	for (size_t i = 0; offset && i < RUN_LIMIT; i++) {
		uint32_t zigzag = (uint32_t)cursor_uleb(&steps);

		run->value = (int32_t)((uint32_t)run->value + ((zigzag >> 1) ^ -(zigzag & 1)));
		run->start = run->end;
		run->end += cursor_uleb(&steps) * table->quantum;
		if (steps.failed || (i && !zigzag))
			break;
		if (!i)
			run->first_end = run->end;
		if (address < run->end)
			return true;
	}
	return false;
}

static struct source_frame position_at(const struct go_table *table,
				       const struct go_function *function, uint64_t address)
{
	struct source_frame frame = {.function = function->name,
				     .start_line = function->start_line};
	struct go_run run;

	if (go_table_run(table, function, function->files, address, &run) && run.value >= 0) {
		struct cursor slot = cursor_from(
			table->units, 4 * ((uint64_t)function->unit + (uint32_t)run.value));
		uint32_t offset = cursor_u32(&slot);

		frame.file = slot.failed ? NULL : string_at(table->files, offset);
	}
	if (go_table_run(table, function, function->lines, address, &run) && run.value > 0)
		frame.line = (uint32_t)run.value;
	return frame;
}

/* Names the frame after any call that is inlined at *address, which moves to its call site. */
static bool leave_inlined_call(const struct go_table *table, const struct go_function *function,
			       uint64_t *address, struct source_frame *frame)
{
	uint64_t size = table->format == GO_1_20 ? 16 : 20, name_at = size == 16 ? 4 : 12;
	struct go_run run;

	if (!go_table_run(table, function, function->inline_indexes, *address, &run) ||
	    run.value < 0)
		return false;

	struct cursor call =
		cursor_from(function->inlined_calls, (uint64_t)run.value * size + name_at);
	const char *name = string_at(table->names, cursor_u32(&call));

	*address = function->start + cursor_u32(&call);
	if (call.failed || !name)
		return false;
	frame->function = name;
	frame->start_line = table->format == GO_1_20 ? cursor_u32(&call) : 0;
	return true;
}

bool go_table_source(const struct go_table *table, const struct go_function *function,
		     uint64_t address, struct source_frames *frames)
{
	for (size_t depth = 0;; depth++) {
		struct source_frame frame = position_at(table, function, address);
		bool inlined = depth < INLINE_DEPTH_LIMIT &&
			       leave_inlined_call(table, function, &address, &frame);

		if (!vector_push(&frames->list, frame))
			return false;
		if (!inlined)
			return true;
	}
}

/* The rest finds the table in a file, and what the runtime's moduledata adds, at these words. */
enum {
	MODULE_TABLE = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_TYPES_1_18 = 35,
	MODULE_TYPES_1_20 = 37,
	MODULE_WORDS = 44,
};

static uint64_t word(const struct go_table *table, const uint8_t *words, size_t position)
{
	return table->word_size == 8 ? load_u64(words + 8 * position)
				     : load_u32(words + 4 * position);
}

/* A C linker merges the table of a position-independent program into a larger section. */
static const struct elf_section *find_table(struct go_table *table, const struct elf_image *image,
					    uint64_t *offset)
{
	const struct elf_section *section =
		elf_image_section(image, ".gopclntab")
			?: elf_image_section(image, ".data.rel.ro.gopclntab");

	if (!section && elf_image_section(image, ".go.buildinfo"))
		section = elf_image_section(image, ".data.rel.ro");
	for (*offset = 0; section && *offset < section->header.sh_size; *offset += image->word_size)
		if (go_table_open(table, cursor_over(section->data + *offset,
						     section->header.sh_size - *offset)))
			return section;
	return NULL;
}

/* lld leaves 0 in the words that the loader fills in. False unless the first two are as given. */
static bool relocate_module(const struct elf_image *image, const struct elf_section *holder,
			    uint64_t address, uint64_t names, uint64_t words[MODULE_WORDS])
{
	const struct elf_section *section = elf_image_section(image, ".rela.dyn");

	if (!section || !holder || image->word_size != 8)
		return false;

	struct cursor all = elf_section_bytes(section), rest = all;
	GElf_Rela first, next;

	while (elf_take(&rest, 8, ELF_T_RELA, &first))
		if ((uint64_t)first.r_addend == address &&
		    first.r_offset - holder->header.sh_addr < holder->header.sh_size)
			break;

	struct cursor stored = elf_image_at(image, first.r_offset);

	for (size_t i = 0; i < MODULE_WORDS; i++)
		words[i] = cursor_u64(&stored);
	while (elf_take(&all, 8, ELF_T_RELA, &next))
		if ((next.r_offset - first.r_offset) / 8 < MODULE_WORDS)
			words[(next.r_offset - first.r_offset) / 8] = (uint64_t)next.r_addend;
	return !rest.failed && words[MODULE_NAMES] == names;
}

static const uint8_t *find_module(const struct go_table *table, const struct elf_section *section,
				  uint64_t address, uint64_t names)
{
	for (uint64_t at = 0; section && range_fits(at, (uint64_t)table->word_size * MODULE_WORDS,
						    section->header.sh_size);
	     at += table->word_size)
		if (word(table, section->data + at, MODULE_TABLE) == address &&
		    word(table, section->data + at, MODULE_NAMES) == names)
			return section->data + at;
	return NULL;
}

static uint64_t function_data_address(const struct go_table *table, const uint8_t *module)
{
	size_t types = table->format == GO_1_18 ? MODULE_TYPES_1_18 : MODULE_TYPES_1_20;
	/* Where a size follows the types' start, and not their end, there are three more words. */
	bool has_sizes = word(table, module, types + 1) < word(table, module, types);

	return word(table, module, types + (has_sizes ? 6 : 3));
}

void go_table_open_image(struct go_table *table, const struct elf_image *image)
{
	uint64_t offset;

	*table = (struct go_table){0};

	const struct elf_section *section = find_table(table, image, &offset);

	if (!section)
		return;
	if (table->format == GO_1_16) {
		const struct elf_section *data = elf_image_section(image, ".rodata");

		table->data_origin = data ? data->header.sh_addr : 0;
		table->data = elf_section_bytes(data);
		return;
	}

	uint64_t base = section->header.sh_addr,
		 names = base + (uint64_t)(table->names.at - section->data);
	const struct elf_section *holder =
		elf_image_section(image, ".go.module") ?: elf_image_section(image, ".noptrdata");
	const uint8_t *module = find_module(table, holder, base + offset, names);
	uint64_t relocated[MODULE_WORDS];

	if (!module && relocate_module(image, holder, base + offset, names, relocated))
		module = (const uint8_t *)relocated;
	if (module) {
		table->text = word(table, module, MODULE_TEXT);
		table->data = elf_image_at(image, function_data_address(table, module));
	}
	if (!table->text)
		*table = (struct go_table){0};
}
