#include "unwind/symbols/dwarf/index.h"

#define MILESTONE_ROWS 32
#define MILESTONE_REACH (16 * KIB)

struct program {
	struct dw_lines *lines;
	struct dw_context *context;
	struct dw_encoding encoding;
	struct cursor code;
};

static bool add_path(struct program *program, dw_paths *paths, struct dw_path path)
{
	return dw_spend(program->context, sizeof(path)) &&
	       dw_allocated(program->context, vector_push(paths, path));
}

static void read_old_paths(struct program *program, struct cursor *header, dw_paths *paths,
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

static void read_paths(struct program *program, struct cursor *header, dw_paths *paths)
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

	lines->code.end = code->end;
	lines->code.instruction_size = cursor_u8(&header);
	cursor_take(&header, version >= 4 ? 2 : 1); /* operations per instruction, is_stmt */

	const int8_t line_base = (int8_t)cursor_u8(&header);
	const uint8_t line_range = cursor_u8(&header), base = cursor_u8(&header);

	lines->code.opcode_base = base;
	lines->code.operand_counts = cursor_take(&header, (uint64_t)base - 1);
	for (int step = 0; line_range && base + step <= UINT8_MAX; step++) {
		lines->code.steps[base + step].address = (uint8_t)(step / line_range);
		lines->code.steps[base + step].line = (int16_t)(line_base + step % line_range);
	}
	if (version == 5) {
		read_paths(program, &header, &lines->directories);
		read_paths(program, &header, &lines->files);
	} else {
		add_path(program, &lines->directories, (struct dw_path){.name = directory});
		add_path(program, &lines->files, (struct dw_path){0});
		read_old_paths(program, &header, &lines->directories, false);
		read_old_paths(program, &header, &lines->files, true);
	}
	return !header.failed && line_range;
}

enum outcome {
	NEW_ROW,
	SEQUENCE_END,
	CODE_END,
};

/* Returns whether it ends a sequence. */
static inline bool run_extended(struct cursor *code, struct dw_row *row)
{
	struct cursor operands = cursor_split(code, cursor_uleb(code));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_set_address)
		row->address =
			cursor_uint(&operands, MIN(cursor_left(&operands), sizeof(uint64_t)));
	return opcode == DW_LNE_end_sequence;
}

static inline __attribute__((always_inline)) enum outcome
next_row(const struct dw_line_code *header, struct cursor *code, struct dw_row *row)
{
	while (cursor_left(code)) {
		const uint8_t opcode = cursor_u8(code);

		if (opcode >= header->opcode_base) {
			row->address +=
				(uint64_t)header->steps[opcode].address * header->instruction_size;
			row->line += (uint32_t)header->steps[opcode].line;
			return NEW_ROW;
		}
		switch (opcode) {
		case 0:
			if (run_extended(code, row))
				return SEQUENCE_END;
			break;
		case DW_LNS_copy:
			return NEW_ROW;
		case DW_LNS_advance_pc:
			row->address += cursor_uleb(code) * header->instruction_size;
			break;
		case DW_LNS_advance_line:
			row->line += (uint32_t)cursor_sleb(code);
			break;
		case DW_LNS_set_file:
			row->file = cursor_uleb(code);
			break;
		case DW_LNS_set_column:
			cursor_uleb(code);
			break;
		case DW_LNS_negate_stmt:
			break;
		case DW_LNS_const_add_pc:
			row->address += (uint64_t)header->steps[UINT8_MAX].address *
					header->instruction_size;
			break;
		case DW_LNS_fixed_advance_pc:
			row->address += cursor_u16(code);
			break;
		default:
			for (size_t i = 0; i < header->operand_counts[opcode - 1]; i++)
				cursor_uleb(code);
		}
	}
	return CODE_END;
}

static void end_sequence(struct program *program, size_t first, uint64_t end)
{
	struct dw_lines *lines = program->lines;
	struct dw_sequence sequence = {first, lines->milestones.count - first};
	uint64_t start = sequence.count ? lines->milestones.items[first].row.address : end;

	if (dw_is_live(program->context, start, end))
		dw_allocated(program->context, vector_push(&lines->sequences, sequence) &&
						       ranges_add(&lines->ranges, start, end,
								  lines->sequences.count - 1));
	else
		lines->milestones.count = first;
}

/* Returns whether there may be another. */
static bool read_sequence(struct program *program)
{
	struct dw_lines *lines = program->lines;
	const size_t first = lines->milestones.count;
	struct dw_row row = {.file = 1, .line = 1};
	struct cursor code = program->code;
	enum outcome outcome;

	for (size_t i = 0; (outcome = next_row(&lines->code, &code, &row)) == NEW_ROW; i++)
		if (i % MILESTONE_ROWS == 0 &&
		    !dw_allocated(
			    program->context,
			    vector_push(&lines->milestones, (struct dw_milestone){row, code.at})))
			return false;
	if (outcome == SEQUENCE_END)
		end_sequence(program, first, row.address);
	program->code = code;
	return outcome == SEQUENCE_END;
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
	while (read_sequence(&program))
		;
	dw_allocated(program.context, ranges_sort(&lines->ranges));
	ranges_link(&lines->ranges);
}

void dw_lines_free(struct dw_lines *lines)
{
	free(lines->directories.items);
	free(lines->files.items);
	free(lines->milestones.items);
	free(lines->sequences.items);
	ranges_free(&lines->ranges);
}

/* Of several rows for one address, only the last describes an instruction. */
bool dw_lines_find(const struct dw_lines *lines, uint64_t address, struct dw_row *row)
{
	const struct range *range = ranges_find(&lines->ranges, address);

	if (!range)
		return false;

	const struct dw_sequence *sequence = &lines->sequences.items[range->value];
	const struct dw_milestone *milestones = &lines->milestones.items[sequence->first];
	size_t place = count_at_most(milestones, sequence->count, sizeof(*milestones), address);

	if (!place)
		return false;

	/* Rows may be far apart in a file that was made to waste time. */
	const uint8_t *start = milestones[place - 1].code;
	struct cursor code =
		cursor_over(start, MIN((size_t)(lines->code.end - start), MILESTONE_REACH));
	struct dw_row next = *row = milestones[place - 1].row;

	while (next_row(&lines->code, &code, &next) == NEW_ROW && next.address <= address)
		*row = next;
	return cursor_left(&code) || code.end == lines->code.end;
}

static const char *directory_name(const struct dw_lines *lines, uint64_t index)
{
	if (index >= lines->directories.count)
		return NULL;
	return dw_string(lines->unit, lines->directories.items[index].name);
}

const char *dw_lines_path(struct dw_lines *lines, uint32_t file)
{
	if (file >= lines->files.count)
		return NULL;

	struct dw_context *context = lines->unit->file->context;
	struct dw_path *path = &lines->files.items[file];

	if (!path->full) {
		const char *name = dw_string(lines->unit, path->name);

		if (path->directory)
			name = dw_join_path(context, directory_name(lines, path->directory), name);
		path->full = dw_join_path(context, directory_name(lines, 0), name);
	}
	return path->full;
}
