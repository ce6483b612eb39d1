/* Runs a library from inside a zip, mapped as Android's linker does: zipped ZIP OFFSET. */
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROOM (1 << 20)

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	int fd = open(argv[1], O_RDONLY);
	long offset = strtol(argv[2], NULL, 0), page = sysconf(_SC_PAGESIZE);
	char *base = mmap(NULL, ROOM, PROT_READ, MAP_PRIVATE, fd, offset);

	if (base == MAP_FAILED)
		return 1;

	const Elf64_Ehdr *header = (const void *)base;
	const Elf64_Phdr *segment = (const void *)(base + header->e_phoff);

	for (int i = 0; i < header->e_phnum; i++, segment++) {
		size_t slack = segment->p_vaddr % page;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    mmap(base + segment->p_vaddr - slack, segment->p_filesz + slack,
			 PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd,
			 offset + (long)(segment->p_offset - slack)) == MAP_FAILED)
			return 1;
	}
	((void (*)(void))(base + header->e_entry))();
	return 0;
}
