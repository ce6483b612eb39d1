#include "formats/in/snapshot/stacks.h"

#include <inttypes.h>

#define STACK_FILE_LIMIT 1024

bool snapshot_is_stack_file(const char *name)
{
	if (!starts_with(name, "stack"))
		return false;
	name += strlen("stack");
	return strcmp(name + strspn(name, "0123456789"), ".data") == 0;
}

static int add_stack_file(const struct snapshot_folder *folder, struct snapshot_stacks *stacks,
			  const char *name, struct unspool_error *error)
{
	struct member member;
	AUTO_CLOSE int fd = snapshot_open_member(folder, name, &member, error);

	TRY(fd);
	if (stacks->files.count == STACK_FILE_LIMIT)
		return fail(error, "more than the limit of %d stack files", STACK_FILE_LIMIT);
	if (!vector_push(&stacks->files, (struct blob){0}))
		return fail_memory(error);

	struct blob *file = &stacks->files.items[stacks->files.count - 1];

	TRY(blob_map(file, fd, name, (size_t)member.status.st_size, error));

	struct cursor content = cursor_over(file->data, file->size);
	uint64_t address = cursor_u64(&content);
	struct unspool_span span = {address, cursor_left(&content), content.at};

	if (content.failed || !range_fits(span.address, span.size, UINT64_MAX))
		return fail(error,
			    "%s must start with the address of its bytes, as 8 little-endian bytes",
			    name);
	return vector_push(&stacks->spans, span) ? 0 : fail_memory(error);
}

/* Where stack files overlap, the one that starts lower counts. */
static void separate_spans(struct snapshot_stacks *stacks)
{
	uint64_t end = 0;
	size_t kept = 0;

	vector_sort(&stacks->spans, compare_leading_u64);
	vector_for_each (span, &stacks->spans) {
		uint64_t overlap = end - MIN(end, span->address);

		if (overlap >= span->size)
			continue;
		end = span->address + span->size;
		stacks->spans.items[kept++] =
			(struct unspool_span){span->address + overlap, span->size - overlap,
					      (const uint8_t *)span->data + overlap};
	}
	stacks->spans.count = kept;
}

/* The usual cause is a stack file that was saved without its address. */
static void check_stack_pointer(struct reader *reader, const struct snapshot_registers *registers,
				const struct snapshot_stacks *stacks)
{
	for (size_t i = 0; i < registers->names.count; i++) {
		uint64_t sp = registers->values.items[i];
		bool held = false;

		if (!ends_with(registers->names.items[i], "sp"))
			continue;
		vector_for_each (span, &stacks->spans)
			held |= sp - span->address < span->size;
		if (!held)
			reader_warn(reader,
				    "no stack file holds the stack pointer, 0x%" PRIx64
				    "; stack.data must have an address as 8 little-endian bytes, "
				    "and then the bytes from there",
				    sp);
		return;
	}
	reader_warn(reader, "regs.txt has no stack pointer; add sp, or rsp or esp for x86");
}

int snapshot_read_stacks(struct reader *reader, const struct snapshot_folder *folder,
			 const struct snapshot_registers *registers, struct snapshot_stacks *stacks,
			 struct unspool_error *error)
{
	AUTO_FREE struct part_names names = {0};

	TRY(reader_list_parts(reader, folder->path, snapshot_is_stack_file, &names, error));
	vector_for_each (name, &names.list)
		TRY(add_stack_file(folder, stacks, *name, error));
	separate_spans(stacks);
	check_stack_pointer(reader, registers, stacks);
	return 0;
}

void snapshot_stacks_free(struct snapshot_stacks *stacks)
{
	vector_for_each (file, &stacks->files)
		blob_free(file);
	free(stacks->files.items);
	free(stacks->spans.items);
}
