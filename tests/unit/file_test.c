#include "formats/base/file.h"

#include <errno.h>

#include <setjmp.h>
#include <stdarg.h>

/* cmocka has a macro of the same name. */
#undef fail
#include <cmocka.h>

static int file_holding(const char *text)
{
	struct unspool_error error;
	int fd = file_temporary(&error);

	assert_true(fd >= 0);
	assert_int_equal(file_write(fd, "notes", text, strlen(text), &error), 0);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return fd;
}

static void a_short_read_names_the_file(void **state)
{
	(void)state;
	AUTO_CLOSE int fd = file_holding("abcdef");
	struct unspool_error error;
	char bytes[4];

	assert_int_equal(file_read_at(fd, "notes", 2, bytes, 4, &error), 0);
	assert_memory_equal(bytes, "cdef", 4);
	assert_int_equal(file_read_at(fd, "notes", 3, bytes, 4, &error), UNSPOOL_ERROR_DATA);
	assert_true(starts_with(error.message, "notes: "));
}

static void the_size_limit_is_exact(void **state)
{
	(void)state;
	AUTO_CLOSE int fits = file_holding("abcdef"), too_long = file_holding("abcdefg");
	CLEANUP(buffer_free) struct buffer content = {0};
	struct unspool_error error;

	assert_int_equal(file_read_all(fits, "notes", 6, &content, &error), 0);
	assert_string_equal(buffer_text(&content), "abcdef");
	assert_int_equal(file_read_all(too_long, "notes", 6, &content, &error), UNSPOOL_ERROR_DATA);
}

static void only_regular_files_are_opened(void **state)
{
	(void)state;
	struct unspool_error error;
	struct stat status;

	assert_int_equal(file_open_regular("/", &status, &error), UNSPOOL_ERROR_DATA);
	assert_int_equal(file_open_regular("/dev/null", &status, &error), UNSPOOL_ERROR_DATA);
	assert_int_equal(file_open_regular("", &status, &error), UNSPOOL_ERROR_SYSTEM);
	assert_false(error_is_fatal(&error));
}

static void a_prefix_keeps_the_cause(void **state)
{
	(void)state;
	struct unspool_error error;

	errno = ENOSPC;
	error_set_errno(&error, "chunk %d", 3);
	assert_int_equal(error_prefix(&error, "notes"), UNSPOOL_ERROR_SYSTEM);
	assert_string_equal(error.message, "notes: chunk 3: No space left on device");
	assert_true(error_is_fatal(&error));
}

static void writing_to_a_blob_spares_the_file(void **state)
{
	(void)state;
	AUTO_CLOSE int fd = file_holding("abc");
	CLEANUP(blob_free) struct blob blob = {0};
	struct unspool_error error;
	char first;

	assert_int_equal(blob_map(&blob, fd, "notes", 3, &error), 0);
	blob.data[0] = 'x';
	assert_memory_equal(blob.data, "xbc", 3);
	assert_int_equal(file_read_at(fd, "notes", 0, &first, 1, &error), 0);
	assert_int_equal(first, 'a');
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_short_read_names_the_file),
		cmocka_unit_test(the_size_limit_is_exact),
		cmocka_unit_test(only_regular_files_are_opened),
		cmocka_unit_test(a_prefix_keeps_the_cause),
		cmocka_unit_test(writing_to_a_blob_spares_the_file),
	};

	return cmocka_run_group_tests_name("file", tests, NULL, NULL);
}
