/*
 * Usage: named_recording NAME ELF OFFSET >FILE
 *
 * Writes a recording in which all that can have a name is called NAME, and whose samples are at the
 * hexadecimal OFFSET of a native ELF file, without a stack. It has 5 samples of 1 ms of "cpu", 3 of
 * 7 ms of "offcpu", and 2 of the event NAME, which weigh 11 each and have a kernel frame.
 */
#include "formats/spool/writer.h"

#include <elf.h>
#include <stdio.h>

#define PID 4711
#define BASE 0x10000000
#define KERNEL 0xffffffff81000000

#ifdef __aarch64__
enum {
	MACHINE = EM_AARCH64,
	SP = 31,
	PC = 32
};
#else
enum {
	MACHINE = EM_X86_64,
	SP = 7,
	PC = 16
};
#endif

static int add(struct spool_writer *writer, struct event event, struct unspool_error *error)
{
	event.pid = event.tid = PID;
	return spool_writer_add(writer, &event, error);
}

static int add_samples(struct spool_writer *writer, const char *name, uint64_t pc,
		       struct unspool_error *error)
{
	const uint64_t registers[] = {0x7ff000000, pc}, kernel_pc = KERNEL + 8;
	const struct unspool_string string = {1, name};
	const struct unspool_sample kinds[] = {
		{.event = "cpu", .unit = UNSPOOL_UNIT_CPU_NS, .weight = 1000000},
		{.event = "offcpu", .unit = UNSPOOL_UNIT_BLOCKED_NS, .weight = 7000000},
		{.event = name,
		 .weight = 11,
		 .kernel_chain = {&kernel_pc, 1},
		 .strings = &string,
		 .string_count = 1},
	};

	for (uint64_t i = 0; i < 10; i++) {
		struct event event = {.kind = EVENT_SAMPLE, .sample = kinds[(i >= 5) + (i >= 8)]};

		event.time_ns = event.sample.time_ns = NS_PER_SECOND + i * 10000000;
		event.sample.pid = event.sample.tid = PID;
		event.sample.machine = MACHINE;
		event.sample.registers = (struct unspool_registers){
			.layout = UNSPOOL_REGISTERS_DWARF,
			.mask = 1ULL << SP | 1ULL << PC,
			.values = {registers, ARRAY_SIZE(registers)},
		};
		TRY(add(writer, event, error));
	}
	return 0;
}

static int write_events(struct spool_writer *writer, const char *name, const char *path,
			uint64_t offset, struct unspool_error *error)
{
	const struct event setting[] = {
		{.kind = EVENT_NAME, .name = name},
		{.kind = EVENT_MAP,
		 .map = {.start = BASE, .end = BASE + MIB, .path = path, .executable = true}},
		{.kind = EVENT_KERNEL_SYMBOL, .symbol = {KERNEL, KERNEL + 64, name, name}},
	};

	for (size_t i = 0; i < ARRAY_SIZE(setting); i++)
		TRY(add(writer, setting[i], error));
	TRY(add_samples(writer, name, BASE + offset, error));
	return spool_writer_finish(writer, error);
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		fputs("Usage: named_recording NAME ELF OFFSET >FILE\n", stderr);
		return 2;
	}

	const char *name = argv[1];
	struct recording recording = {.machine = MACHINE,
				      .page_size = 4096,
				      .kernel_release = name,
				      .host = name,
				      .recorder = name};
	struct spool_file *file = NULL;
	struct spool_writer *writer = NULL;
	struct unspool_error error;
	bool failed = spool_file_new(1, "standard output", &file, &error) < 0 ||
		      spool_writer_new(file, &recording, 0, &writer, &error) < 0 ||
		      write_events(writer, name, argv[2], strtoull(argv[3], NULL, 16), &error) < 0;

	if (failed)
		fprintf(stderr, "%s\n", error.message);
	spool_writer_free(writer);
	spool_file_free(file);
	return failed;
}
