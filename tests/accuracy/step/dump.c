#include "tests/accuracy/step/dump.h"

#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <search.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

/* A record's size has 16 bits. */
#define STACK_LIMIT 64512
#define FEATURE_ARCH 6

struct section {
	uint64_t offset, size;
};

struct file_header {
	char magic[8];
	uint64_t size, attribute_size;
	struct section attributes, data, unused;
	uint64_t features[4];
	struct perf_event_attr attribute;
	struct section ids;
};

struct identity {
	uint32_t pid, tid;
	uint64_t time;
};

FILE *create_output(const char *prefix, const char *suffix)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.%s", prefix, suffix);

	FILE *file = fopen(path, "we");

	if (!file)
		err(1, "%s", path);
	return file;
}

void close_output(FILE *file)
{
	if (ferror(file) || fclose(file))
		err(1, "cannot write");
}

static void add_record(struct dump *dump, uint32_t type, const struct iovec *parts, size_t count)
{
	struct perf_event_header header = {type, PERF_RECORD_MISC_USER, sizeof(header)};

	for (size_t i = 0; i < count; i++)
		header.size += parts[i].iov_len;
	fwrite(&header, sizeof(header), 1, dump->file);
	for (size_t i = 0; i < count; i++)
		fwrite(parts[i].iov_base, 1, parts[i].iov_len, dump->file);
}

void dump_open(struct dump *dump, const char *prefix, pid_t pid)
{
	struct {
		uint32_t pid, tid;
		char name[8];
		struct identity identity;
	} comm = {pid, pid, "stepped", {pid, pid, 1}};

	*dump = (struct dump){.prefix = prefix, .file = create_output(prefix, "data"), .pid = pid};
	dump->red_zones = create_output(prefix, "zones");
	fseek(dump->file, sizeof(struct file_header), SEEK_SET);
	add_record(dump, PERF_RECORD_COMM, &(struct iovec){&comm, sizeof(comm)}, 1);
}

static void save_vdso(const struct dump *dump, const struct cpu *cpu, uint64_t start, uint64_t end,
		      char path[PATH_MAX])
{
	FILE *file = create_output(dump->prefix, "vdso");
	char name[PATH_MAX];

	for (uint64_t address = start; address < end; address += sizeof(long))
		fwrite(&(unsigned long){cpu_peek(cpu, address)}, sizeof(long), 1, file);
	close_output(file);
	snprintf(name, sizeof(name), "%s.vdso", dump->prefix);
	if (!realpath(name, path))
		err(1, "%s", name);
}

static void add_map(struct dump *dump, const struct cpu *cpu, const char *line)
{
	struct {
		uint32_t pid, tid;
		uint64_t start, size, offset, file_identity[3];
		uint32_t protection, flags;
	} map = {.pid = dump->pid, .tid = dump->pid, .flags = MAP_PRIVATE};
	struct identity identity = {dump->pid, dump->pid, dump->count + 1};
	char path[PATH_MAX + 8] = "//anon", access[5];
	uint64_t end;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %4095[^\n]", &map.start,
		   &end, access, &map.offset, path) < 4)
		errx(1, "not a map: %s", line);
	if (strcmp(path, "[vdso]") == 0)
		save_vdso(dump, cpu, map.start, end, path);
	map.size = end - map.start;
	map.protection = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
			 (access[2] == 'x' ? PROT_EXEC : 0);

	struct iovec parts[] = {{&map, sizeof(map)},
				{path, (strlen(path) + 8) & ~7ul},
				{&identity, sizeof(identity)}};

	add_record(dump, PERF_RECORD_MMAP2, parts, 3);
}

static int compare_lines(const void *left, const void *right)
{
	return strcmp(left, right);
}

void dump_maps(struct dump *dump, const struct cpu *cpu)
{
	char line[2 * PATH_MAX];
	void *current = NULL;

	snprintf(line, sizeof(line), "/proc/%d/maps", cpu->tid);

	FILE *maps = fopen(line, "re");

	if (!maps)
		err(1, "%s", line);
	while (fgets(line, sizeof(line), maps)) {
		char *copy = strdup(line);

		if (!copy || !tsearch(copy, &current, compare_lines))
			err(1, "cannot keep a map");
		if (!tfind(line, &dump->known_maps, compare_lines))
			add_map(dump, cpu, line);
	}
	fclose(maps);
	tdestroy(dump->known_maps, free);
	dump->known_maps = current;
}

static void add_red_zone(struct dump *dump, const struct cpu *cpu)
{
	struct red_zone zone = {.sp = cpu->sp};

	if (cpu_read(cpu, cpu->sp - cpu_red_zone, zone.bytes, cpu_red_zone) == cpu_red_zone)
		zone.size = cpu_red_zone;
	fwrite(&zone, sizeof(zone), 1, dump->red_zones);
}

void dump_sample(struct dump *dump, const struct cpu *cpu)
{
	char stack[STACK_LIMIT];

	dump->stack_top = dump->stack_top ?: cpu->sp + 64;

	uint64_t live = dump->stack_top - cpu->sp;
	uint64_t size =
		cpu_read(cpu, cpu->sp, stack, live < STACK_LIMIT ? live : STACK_LIMIT) & ~7ul;
	uint64_t registers[SAMPLED_REGISTER_LIMIT];
	struct {
		uint64_t pc;
		struct identity identity;
		uint64_t call_chain_length, abi;
	} start = {cpu->pc,
		   {dump->pid, cpu->tid, ++dump->count},
		   0,
		   sizeof(long) == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32};
	struct iovec parts[] = {{&start, sizeof(start)},
				{registers, 8 * __builtin_popcountll(cpu_sampled_mask)},
				{&size, sizeof(size)},
				{stack, size},
				{&size, size ? sizeof(size) : 0}};

	cpu_sample(cpu, registers);
	add_record(dump, PERF_RECORD_SAMPLE, parts, 5);
	add_red_zone(dump, cpu);
}

static void add_architecture(struct dump *dump)
{
	struct {
		struct section section;
		uint32_t length;
		char name[60];
	} feature = {{ftell(dump->file) + sizeof(struct section), 64}, sizeof(feature.name), ""};

	strcpy(feature.name, cpu_name);
	fwrite(&feature, sizeof(feature), 1, dump->file);
}

void dump_close(struct dump *dump)
{
	const size_t attribute_start = offsetof(struct file_header, attribute);
	struct file_header header = {
		.magic = {'P', 'E', 'R', 'F', 'I', 'L', 'E', '2'},
		.size = attribute_start,
		.attribute_size = sizeof(header) - attribute_start,
		.attributes = {attribute_start, sizeof(header) - attribute_start},
		.data = {sizeof(header), ftell(dump->file) - sizeof(header)},
		.features = {1 << FEATURE_ARCH},
		.attribute = {.type = PERF_TYPE_SOFTWARE,
			      .size = sizeof(header.attribute),
			      .sample_period = 1,
			      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
					     PERF_SAMPLE_STACK_USER,
			      .sample_id_all = 1,
			      .exclude_callchain_user = 1,
			      .sample_regs_user = cpu_sampled_mask,
			      .sample_stack_user = STACK_LIMIT},
	};

	add_architecture(dump);
	fseek(dump->file, 0, SEEK_SET);
	fwrite(&header, sizeof(header), 1, dump->file);
	close_output(dump->file);
	close_output(dump->red_zones);
	tdestroy(dump->known_maps, free);
}
