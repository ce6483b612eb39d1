#include "unwind/cli/cli.h"
#include "unwind/unspool.h"

#include <argp.h>
#include <malloc.h>
#include <sys/mman.h>

#define HEAP_STEP (32 << 20)

struct command {
	const char *name, *summary;
	int (*run)(int argc, char **argv);
};

static const struct command commands[] = {
	{"unwind", "print the stacks of recordings", command_unwind},
	{"top", "show where the samples fall", command_top},
	{"diff", "compare two recordings", command_diff},
	{"crashes", "group crashes by where they happened", command_crashes},
	{"info", "show what is in a recording", command_info},
	{"explain", "show each step of one unwind", command_explain},
	{"pack", "turn any input into a self-contained spool file", command_pack},
	{"trim", "keep only the bytes that unwinding needs", command_trim},
	{"check", "compare dumps with their expected stacks", command_check},
	{"batch", "unwind every recording under a folder", command_batch},
	{"merge", "add up the profiles of batches or shards", command_merge},
	{"crosscheck", "compare the stacks of three unwinders", command_crosscheck},
};

static void print_usage(FILE *stream)
{
	fputs("Usage: unspool COMMAND [OPTION...] INPUT...\n"
	      "Unwind recorded stacks, on any machine and without privileges.\n\n",
	      stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-11s %s\n", commands[i].name, commands[i].summary);
	fputs("\nExample:\n"
	      "  sudo unspool-record -o app.spool -- ./app\n"
	      "  unspool unwind app.spool\n\n"
	      "See `unspool COMMAND --help', unspool(1) and unspool-COMMAND(1).\n",
	      stream);
}

/*
 * The caches are probed at random, and most of their time goes to page faults and TLB misses. One
 * stretch of heap in huge pages avoids both.
 */
static void use_huge_pages(void)
{
	mallopt(M_MMAP_THRESHOLD, HEAP_STEP);
	mallopt(M_TRIM_THRESHOLD, 2 * HEAP_STEP);
	mallopt(M_TOP_PAD, HEAP_STEP);

	char *start = sbrk(0);
	void *volatile grown = malloc(MIB);
	uintptr_t first = roundup((uintptr_t)start, 2 * MIB), end = (uintptr_t)sbrk(0);

	free(grown);
	if (end > first)
		madvise((void *)first, end - first, MADV_HUGEPAGE);
}

static int run_command(const struct command *command, int argc, char **argv)
{
	char name[32];

	snprintf(name, sizeof(name), "unspool %s", command->name);
	argv[0] = name;
	argp_err_exit_status = EXIT_USAGE;
	signals_report_file_faults();
	use_huge_pages();
	return command->run(argc, argv);
}

static void suggest(const char *typed)
{
	const char *nearest = NULL;
	size_t least = 3;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		size_t edits = *typed && starts_with(commands[i].name, typed)
				       ? 1
				       : edit_distance(typed, commands[i].name);

		if (edits < least) {
			least = edits;
			nearest = commands[i].name;
		}
	}
	if (strcmp(typed, "record") == 0)
		say("unknown command '%s'; did you mean the program `unspool-record'?", typed);
	else if (access(typed, F_OK) == 0 && !nearest)
		say("unknown command '%s'; did you mean `unspool unwind %s'?", typed, typed);
	else if (nearest)
		say("unknown command '%s'; did you mean `%s'?", typed, nearest);
	else
		say("unknown command '%s'; see `unspool --help'", typed);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
	    strcmp(argv[1], "help") == 0) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[1], "--version") == 0) {
		printf("unspool %s\n", unspool_version());
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return run_command(&commands[i], argc - 1, argv + 1);
	suggest(argv[1]);
	return EXIT_USAGE;
}
