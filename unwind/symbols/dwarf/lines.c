#include "unwind/symbols/dwarf/lines.h"

struct program {
	struct dw_lines *lines;
	struct dw_context *context;
	struct dw_encoding encoding;
	struct cursor code;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
	struct dw_row row;
	size_t first_row; /* of the current sequence */
};

static bool add_path(struct program *program, struct dw_paths *paths, struct dw_path path)
{
	return dw_spend(program->context, sizeof(path)) &&
	       dw_allocated(program->context, vector_push(&paths->list, path));
}

static void read_old_paths(struct program *program, struct cursor *header, struct dw_paths *paths,
			   bool are_files)
{
	struct dw_path path = {.name.form = DW_FORM_string};

	while (*(path.name.text = cursor_string(header))) {
		if (are_files) {
			path.directory = cursor_uleb(header);
			cursor_uleb(header); /* time */
			cursor_uleb(header); /* size */
		}
		if (!add_path(program, paths, path))
			return;
	}
}

static void read_paths(struct program *program, struct cursor *header, struct dw_paths *paths)
{
	uint32_t contents[UINT8_MAX], forms[UINT8_MAX];
	uint8_t columns = cursor_u8(header);

	for (size_t i = 0; i < columns; i++) {
		contents[i] = cursor_uleb(header);
		forms[i] = cursor_uleb(header);
	}
	for (uint64_t left = cursor_uleb(header); left; left--) {
		struct dw_path path = {0};

		for (size_t i = 0; i < columns; i++) {
			struct dw_value value = dw_read_value(header, forms[i], program->encoding);

			if (contents[i] == DW_LNCT_path)
				path.name = value;
			else if (contents[i] == DW_LNCT_directory_index)
				path.directory = value.number;
		}
		if (header->failed || !path.name.form || !add_path(program, paths, path))
			return;
	}
}

static bool read_header(struct program *program, struct dw_value directory)
{
	struct dw_lines *lines = program->lines;
	struct cursor *code = &program->code;
	uint16_t version = program->encoding.version = cursor_u16(code);

	if (version < 2 || version > 5)
		return false;
	if (version == 5)
		cursor_u16(code); /* the sizes of addresses and segment selectors */

	struct cursor header = cursor_split(code, cursor_uint(code, program->encoding.offset_size));

	program->instruction_size = cursor_u8(&header);
	cursor_take(&header, version >= 4 ? 2 : 1); /* operations per instruction, is_stmt */
	program->line_base = (int8_t)cursor_u8(&header);
	program->line_range = cursor_u8(&header);
	program->opcode_base = cursor_u8(&header);
	program->operand_counts = cursor_take(&header, (uint64_t)program->opcode_base - 1);
	if (version == 5) {
		read_paths(program, &header, &lines->directories);
		read_paths(program, &header, &lines->files);
	} else {
		add_path(program, &lines->directories, (struct dw_path){.name = directory});
		add_path(program, &lines->files, (struct dw_path){0});
		read_old_paths(program, &header, &lines->directories, false);
		read_old_paths(program, &header, &lines->files, true);
	}
	return !header.failed && program->line_range;
}

/* Of several rows for one address, only the last describes an instruction. */
static inline void add_row(struct program *program)
{
	struct dw_lines *lines = program->lines;

	if (lines->rows.count > program->first_row &&
	    lines->rows.items[lines->rows.count - 1].address == program->row.address)
		lines->rows.count--;
	if (!dw_allocated(program->context, vector_push(&lines->rows, program->row)))
		cursor_fail(&program->code);
}

static void start_sequence(struct program *program)
{
	program->first_row = program->lines->rows.count;
	program->row = (struct dw_row){.file = 1, .line = 1};
}

static void end_sequence(struct program *program)
{
	struct dw_lines *lines = program->lines;
	struct dw_sequence sequence = {program->first_row, lines->rows.count - program->first_row};
	uint64_t end = program->row.address;
	uint64_t start = sequence.count ? lines->rows.items[sequence.first].address : end;

	if (dw_is_live(program->context, start, end))
		dw_allocated(program->context, vector_push(&lines->sequences, sequence) &&
						       ranges_add(&lines->ranges, start, end,
								  lines->sequences.count - 1));
	else
		lines->rows.count = sequence.first;
	start_sequence(program);
}

static void run_extended(struct program *program)
{
	struct cursor operands = cursor_split(&program->code, cursor_uleb(&program->code));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(program);
	else if (opcode == DW_LNE_set_address)
		program->row.address =
			cursor_uint(&operands, MIN(cursor_left(&operands), sizeof(uint64_t)));
}

static void run_standard(struct program *program, uint8_t opcode)
{
	struct cursor *code = &program->code;
	struct dw_row *row = &program->row;

	switch (opcode) {
	case DW_LNS_copy:
		add_row(program);
		break;
	case DW_LNS_advance_pc:
		row->address += cursor_uleb(code) * program->instruction_size;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_sleb(code);
		break;
	case DW_LNS_set_file:
		row->file = cursor_uleb(code);
		break;
	case DW_LNS_const_add_pc:
		row->address += (UINT8_MAX - program->opcode_base) / program->line_range *
				program->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_u16(code);
		break;
	default:
		for (size_t i = 0; i < program->operand_counts[opcode - 1]; i++)
			cursor_uleb(code);
	}
}

static void run(struct program *program)
{
	start_sequence(program);
	while (cursor_left(&program->code)) {
		uint8_t opcode = cursor_u8(&program->code);

		if (opcode >= program->opcode_base) {
			uint8_t step = opcode - program->opcode_base;

			program->row.address +=
				step / program->line_range * program->instruction_size;
			program->row.line += program->line_base + step % program->line_range;
			add_row(program);
		} else if (opcode) {
			run_standard(program, opcode);
		} else {
			run_extended(program);
		}
	}
}

void dw_lines_read(struct dw_lines *lines, const struct dw_unit *unit, const struct dw_entry *root)
{
	struct program program = {
		.lines = lines, .context = unit->file->context, .encoding = unit->encoding};

	lines->unit = unit;
	if (!root->fields[FIELD_LINES].form)
		return;

	struct cursor section =
		dw_section_at(unit->file, DEBUG_LINE, root->fields[FIELD_LINES].number);

	program.code = dw_take_unit(&section, &program.encoding.offset_size);
	if (!dw_spend(program.context, cursor_left(&program.code) * sizeof(struct dw_row)) ||
	    !read_header(&program, root->fields[FIELD_DIRECTORY]))
		return;
	run(&program);
	dw_allocated(program.context, ranges_sort(&lines->ranges));
	ranges_link(&lines->ranges);
}

void dw_lines_free(struct dw_lines *lines)
{
	free(lines->directories.list.items);
	free(lines->files.list.items);
	free(lines->rows.items);
	free(lines->sequences.items);
	ranges_free(&lines->ranges);
}

const struct dw_row *dw_lines_find(const struct dw_lines *lines, uint64_t address)
{
	const struct range *range = ranges_find(&lines->ranges, address);

	if (!range)
		return NULL;

	const struct dw_sequence *sequence = &lines->sequences.items[range->value];
	const struct dw_row *rows = &lines->rows.items[sequence->first];
	size_t place = count_at_most(rows, sequence->count, sizeof(*rows), address);

	return place ? &rows[place - 1] : NULL;
}

static const char *directory_name(const struct dw_lines *lines, uint64_t index)
{
	if (index >= lines->directories.list.count)
		return NULL;
	return dw_string(lines->unit, lines->directories.list.items[index].name);
}

const char *dw_lines_path(struct dw_lines *lines, uint32_t file)
{
	if (file >= lines->files.list.count)
		return NULL;

	struct dw_context *context = lines->unit->file->context;
	struct dw_path *path = &lines->files.list.items[file];

	if (!path->full) {
		const char *name = dw_string(lines->unit, path->name);

		if (path->directory)
			name = dw_join_path(context, directory_name(lines, path->directory), name);
		path->full = dw_join_path(context, directory_name(lines, 0), name);
	}
	return path->full;
}
