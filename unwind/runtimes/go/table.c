#include "unwind/runtimes/go/table.h"

#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define INLINE_DEPTH_LIMIT 256
#define RUN_LIMIT MIB

static struct cursor from(struct cursor bytes, uint64_t offset)
{
	cursor_take(&bytes, offset);
	return bytes;
}

static const char *string_at(struct cursor bytes, uint64_t offset)
{
	bytes = from(bytes, offset);

	const char *text = cursor_string(&bytes);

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
		*parts[i] = from(bytes, cursor_uint(&header, found.word_size));
	if (header.failed || !found.count ||
	    found.count >= cursor_left(&found.functions) / (2 * address_size(&found)))
		return false;
	*table = found;
	return true;
}

/* The index holds an address and an offset for each function, and then the last one's end. */
static uint64_t index_word(const struct go_table *table, uint64_t number)
{
	struct cursor word = from(table->functions, number * address_size(table));

	return cursor_uint(&word, address_size(table));
}

static void read_inline_tables(const struct go_table *table, struct cursor lists,
			       uint32_t pcdata_count, struct go_function *function)
{
	struct cursor pcdata = cursor_split(&lists, 4 * (uint64_t)pcdata_count);
	size_t size = address_size(table);

	pcdata = from(pcdata, sizeof(uint32_t) * PCDATA_INLINE_INDEX);
	function->inline_indexes = cursor_u32(&pcdata);
	cursor_take(&lists, (size_t)(lists.at - table->functions.at) % size);
	cursor_take(&lists, FUNCDATA_INLINE_TREE * size);
	function->inlined_calls = from(table->data, cursor_uint(&lists, size) - table->data_origin);
}

static bool read_function(const struct go_table *table, uint64_t number,
			  struct go_function *function)
{
	struct cursor record = from(table->functions, index_word(table, 2 * number + 1));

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
	struct cursor steps = from(table->values, offset);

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
		struct cursor slot =
			from(table->units, 4 * ((uint64_t)function->unit + (uint32_t)run.value));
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

	struct cursor call = from(function->inlined_calls, (uint64_t)run.value * size + name_at);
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
