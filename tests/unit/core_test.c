/* Cores that are hard to come by, built here byte by byte. */
#include "formats/in/reader.h"

#include <elf.h>
#include <stdio.h>
#include <sys/resource.h>

#include <setjmp.h>
#include <stdarg.h>

/* cmocka has a macro of the same name. */
#undef fail
#include <cmocka.h>

#define STACK 0x7000
#define CODE 0x1000
#define PAC_MASK UINT64_C(0x007f000000000000)

struct note {
	Elf64_Nhdr header;
	char owner[8];
} __attribute__((packed));

struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[3];
	struct {
		struct note status_note;
		uint32_t status[98];
		struct note mask_note;
		uint64_t masks[2];
		struct note files_note;
		uint64_t files[5];
		char path[16];
	} __attribute__((packed)) notes;
	uint64_t stack[2];
	Elf64_Shdr section;
};

static struct image sound_image(void)
{
	struct image image = {
		.header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
			   .e_type = ET_CORE,
			   .e_machine = EM_AARCH64,
			   .e_phoff = sizeof(Elf64_Ehdr),
			   .e_phentsize = sizeof(Elf64_Phdr),
			   .e_phnum = 3},
		.segments =
			{
				{PT_NOTE, 0, offsetof(struct image, notes), 0, 0,
				 sizeof(image.notes), 0, 4},
				{PT_LOAD, PF_R | PF_X, 0, CODE, 0, 0, 0x1000, 0},
				{PT_LOAD, PF_R | PF_W, offsetof(struct image, stack), STACK, 0, 16,
				 16, 0},
			},
		.notes =
			{
				.status_note = {{5, sizeof(image.notes.status), NT_PRSTATUS},
						"CORE"},
				.status = {[3] = 6, [8] = 42},
				.mask_note = {{6, 16, NT_ARM_PAC_MASK}, "LINUX"},
				.masks = {1, PAC_MASK},
				.files_note = {{5, 56, NT_FILE}, "CORE"},
				.files = {1, 0x10000, 0x4000, 0x5000, 3},
				.path = "/a (deleted)",
			},
		.stack = {11, 22},
	};

	return image;
}

/* The file is the image, cut or extended with a hole. */
static int open_image(const struct image *image, size_t size, struct reader **reader,
		      struct unspool_error *error)
{
	AUTO_CLOSE int fd = file_temporary(error);
	char path[32];

	assert_int_equal(file_write(fd, "core", image, sizeof(*image), error), 0);
	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return reader_open(path, reader, error);
}

static struct event next_of_kind(struct reader *reader, enum event_kind kind)
{
	struct unspool_error error;
	struct event event;

	do
		assert_int_equal(reader_next(reader, &event, &error), 1);
	while (event.kind != kind);
	return event;
}

static void assert_sound(const struct image *image, size_t size)
{
	struct unspool_error error;
	struct reader *reader;

	assert_int_equal(open_image(image, size, &reader, &error), 0);

	struct unspool_map generated = next_of_kind(reader, EVENT_MAP).map;
	struct unspool_map file = next_of_kind(reader, EVENT_MAP).map;
	struct unspool_sample sample = next_of_kind(reader, EVENT_SAMPLE).sample;

	assert_int_equal(generated.start, CODE);
	assert_string_equal(generated.path, "");
	assert_string_equal(file.path, "/a");
	assert_int_equal(file.offset, 0x30000);
	assert_int_equal(sample.tid, 42);
	assert_int_equal(sample.signal, 6);
	assert_int_equal(sample.registers.values.count, 34);
	assert_int_equal(sample.flags, UNSPOOL_SAMPLE_PAC_KNOWN);
	assert_int_equal(sample.pac_mask, PAC_MASK);
	assert_int_equal(sample.span_count, 1);
	assert_int_equal(sample.spans[0].address, STACK);
	assert_int_equal(load_u64(sample.spans[0].data), 11);
	assert_false(reader->damaged);
	reader_close(reader);
}

static void large_pages_and_signed_pointers(void **state)
{
	(void)state;
	struct image image = sound_image();

	assert_sound(&image, sizeof(image));
}

static void an_extended_count_is_found_even_if_its_section_is_cut_off(void **state)
{
	(void)state;
	struct image image = sound_image();

	image.header.e_phnum = PN_XNUM;
	image.header.e_shoff = offsetof(struct image, section);
	image.section.sh_info = 3;
	assert_sound(&image, sizeof(image));
	assert_sound(&image, offsetof(struct image, section));
}

static void a_huge_core_takes_no_memory(void **state)
{
	(void)state;
	struct image image = sound_image();
	struct rusage before, after;

	image.segments[2].p_filesz = image.segments[2].p_memsz = 8192 * MIB;
	getrusage(RUSAGE_SELF, &before);
	assert_sound(&image, sizeof(image) + 8192 * MIB);
	getrusage(RUSAGE_SELF, &after);
	assert_in_range(after.ru_maxrss - before.ru_maxrss, 0, 16 * KIB);
}

static void a_32_bit_core_is_refused(void **state)
{
	(void)state;
	struct image image = sound_image();
	struct unspool_error error;
	struct reader *reader;

	image.header.e_machine = EM_ARM;
	assert_int_equal(open_image(&image, sizeof(image), &reader, &error), UNSPOOL_ERROR_DATA);
	assert_non_null(strstr(error.message, "64-bit arm"));
}

static void every_cut_is_noticed(void **state)
{
	(void)state;
	struct image image = sound_image();
	struct unspool_error error;
	struct reader *reader;

	for (size_t size = sizeof(Elf64_Ehdr); size < offsetof(struct image, section); size++) {
		int status = open_image(&image, size, &reader, &error);

		assert_int_equal(status == 0, size >= offsetof(struct image, notes.mask_note));
		assert_true(status < 0 || reader->damaged);
		reader_close(reader);
	}
}

static void spans_stay_in_order_whatever_byte_is_damaged(void **state)
{
	(void)state;
	struct unspool_error error;
	struct reader *reader;

	for (size_t i = sizeof(Elf64_Ehdr); i < sizeof(struct image); i++) {
		struct image image = sound_image();

		image.segments[1].p_filesz = 16;
		((uint8_t *)&image)[i] ^= 0xff;
		if (open_image(&image, sizeof(image), &reader, &error) < 0)
			continue;

		struct unspool_sample sample = next_of_kind(reader, EVENT_SAMPLE).sample;

		for (size_t j = 1; j < sample.span_count; j++)
			assert_true(sample.spans[j - 1].address + sample.spans[j - 1].size <=
				    sample.spans[j].address);
		reader_close(reader);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(large_pages_and_signed_pointers),
		cmocka_unit_test(an_extended_count_is_found_even_if_its_section_is_cut_off),
		cmocka_unit_test(a_huge_core_takes_no_memory),
		cmocka_unit_test(a_32_bit_core_is_refused),
		cmocka_unit_test(every_cut_is_noticed),
		cmocka_unit_test(spans_stay_in_order_whatever_byte_is_damaged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
