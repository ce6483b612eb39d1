#include "capture/embed/moved_code.h"

#include "capture/system/file_view.h"

#include <inttypes.h>
#include <stdio.h>

#define COMPARED_SIZE 256
#define GAP_LIMIT (4 * MIB) /* between the parts of a file, which may be aligned to huge pages */

/* Sets *moved to the part of `line` that a segment would fill, if the same bytes are there. */
static bool holds_segment(uint32_t tid, const struct elf_image *image, const GElf_Phdr *segment,
			  uint64_t bias, const struct unspool_map *line, struct unspool_map *moved)
{
	const uint64_t start = MAX(line->start, bias + segment->p_vaddr);
	const uint64_t end = MIN(line->end, bias + segment->p_vaddr + segment->p_filesz);
	const uint64_t middle = start + (end - start) / 2,
		       size = MIN(end - middle, (uint64_t)COMPARED_SIZE);
	struct cursor bytes = elf_image_at(image, middle - bias);
	uint8_t present[COMPARED_SIZE];

	if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end ||
	    cursor_left(&bytes) < size || proc_read_memory(tid, middle, size, present) != size ||
	    memcmp(present, bytes.at, size) != 0)
		return false;
	moved->start = start;
	moved->end = end;
	moved->offset = segment->p_offset + (start - bias - segment->p_vaddr);
	return true;
}

/* Several segments can start in one page of the file, so each that `part` may show is tried. */
static bool find_moved(uint32_t tid, const struct elf_image *image, const struct unspool_map *part,
		       const struct unspool_map *line, struct unspool_map *moved)
{
	vector_for_each (shown, &image->segments) {
		if (shown->p_type != PT_LOAD || part->offset >= shown->p_offset + shown->p_filesz ||
		    shown->p_offset >= part->offset + (part->end - part->start))
			continue;
		vector_for_each (segment, &image->segments)
			if (holds_segment(tid, image, segment,
					  part->start - part->offset -
						  (shown->p_vaddr - shown->p_offset),
					  line, moved))
				return true;
	}
	return false;
}

static int compare_with_file(uint32_t tid, const struct unspool_map *part,
			     const struct unspool_map *line, struct unspool_map *moved,
			     struct unspool_error *error)
{
	CLEANUP(file_view_close) struct file_view view = {0};
	CLEANUP(elf_image_close) struct elf_image image = {0};
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, part->start,
		 part->end);

	AUTO_CLOSE int fd = file_open_regular(path, &status, error);

	TRY(fd);
	TRY(file_view_open(&view, fd, part->path, (uint64_t)status.st_size, error));
	TRY(elf_image_open(&image, view.content.data, view.content.size, error));
	return find_moved(tid, &image, part, line, moved);
}

/* Returns whether the line was of the neighbour's file. */
static int restore_from(struct modules *modules, uint32_t tid, struct maps_line neighbour,
			struct maps_line *line, struct unspool_error *error)
{
	struct unspool_map moved = {.path = neighbour.map.path, .executable = true};

	if (!neighbour.inode || maps_is_generated(&neighbour.map) ||
	    neighbour.map.end + GAP_LIMIT < line->map.start ||
	    line->map.end + GAP_LIMIT < neighbour.map.start)
		return false;

	int found = compare_with_file(tid, &neighbour.map, &line->map, &moved, error);

	if (found <= 0)
		return found < 0 && error_is_fatal(error) ? found : 0;
	/* The neighbour's range leads to the file even if that has been deleted. */
	TRY(modules_identify_part(modules, tid, &neighbour, &moved, error));
	line->map = moved;
	return true;
}

int moved_code_restore(struct modules *modules, uint32_t tid, struct maps_line *lines, size_t count,
		       struct buffer *text, struct unspool_error *error)
{
	AUTO_FREE line_list all = {0};
	struct maps_line next;
	size_t at = 0;

	for (struct maps_line *line = lines; line < lines + count; line++) {
		if (line->map.id.size || !maps_may_hold_jit_code(&line->map))
			continue;
		if (!text->size) {
			TRY(proc_read(text, error, "/proc/%u/maps", tid));
			for (char *rest = (char *)text->data; proc_next_map(&rest, &next);)
				if (!vector_push(&all, next))
					return fail_memory(error);
		}
		while (at < all.count && all.items[at].map.end <= line->map.start)
			at++;

		int found = at ? restore_from(modules, tid, all.items[at - 1], line, error) : 0;

		TRY(found
			    ?: at + 1 < all.count
			       ? restore_from(modules, tid, all.items[at + 1], line, error)
			       : 0);
	}
	return 0;
}
