/*
 * usage: list_instructions FILE <ADDRESSES
 * Prints what the recorder reads at each address: its size, its kind, and any fixed target.
 */
#include "capture/code/code_file.h"

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	static const char *const kinds[] = {"invalid", "trap", "next",	   "call",
					    "branch",  "jump", "computed", "return"};
	struct unspool_error error = {.message = "usage: list_instructions FILE <ADDRESSES"};
	CLEANUP(blob_free) struct blob file = {0};
	CLEANUP(elf_image_close) struct elf_image image = {0};
	CLEANUP(code_close) struct code_file code = {0};
	struct stat status;
	AUTO_CLOSE int fd = argc == 2 ? file_open_regular(argv[1], &status, &error) : -1;

	if (fd < 0 || blob_map(&file, fd, argv[1], (size_t)status.st_size, &error) < 0 ||
	    elf_image_open(&image, file.data, file.size, &error) < 0 ||
	    code_open(&code, &image, &error) < 0) {
		fprintf(stderr, "%s\n", error.message);
		return EXIT_FAILURE;
	}
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		const struct decoded next = code_decode(&code, strtoull(line, NULL, 16));

		printf("%" PRIx64 " %u %s %" PRIx64 "\n", next.address, next.size,
		       kinds[next.control], next.target);
	}
	return EXIT_SUCCESS;
}
