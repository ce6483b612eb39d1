/*
 * AddressSanitizer sees neither overruns nor leaks of mapped memory, so the linker's --wrap puts
 * blobs on the heap. Large ones are mostly holes, and stay mapped.
 */
#include "formats/base/file.h"

#define HEAP_LIMIT (4 * MIB)

typeof(blob_map) __wrap_blob_map, __real_blob_map;
typeof(blob_allocate) __wrap_blob_allocate, __real_blob_allocate;
typeof(blob_resize) __wrap_blob_resize, __real_blob_resize;
typeof(blob_free) __wrap_blob_free, __real_blob_free;

int __wrap_blob_allocate(struct blob *blob, size_t size, struct unspool_error *error)
{
	if (!size || size > HEAP_LIMIT)
		return __real_blob_allocate(blob, size, error);
	*blob = (struct blob){calloc(1, size), size};
	return blob->data ? 0 : fail_memory(error);
}

int __wrap_blob_map(struct blob *blob, int fd, const char *name, size_t size,
		    struct unspool_error *error)
{
	if (size > HEAP_LIMIT)
		return __real_blob_map(blob, fd, name, size, error);
	TRY(blob_allocate(blob, size, error));
	return file_read_at(fd, name, 0, blob->data, size, error);
}

int __wrap_blob_resize(struct blob *blob, size_t size, struct unspool_error *error)
{
	struct blob resized;

	if (MIN(size, blob->size) > HEAP_LIMIT)
		return __real_blob_resize(blob, size, error);
	TRY(blob_allocate(&resized, size, error));
	if (size && blob->size)
		memcpy(resized.data, blob->data, MIN(size, blob->size));
	blob_free(blob);
	*blob = resized;
	return 0;
}

void __wrap_blob_free(struct blob *blob)
{
	if (blob->size > HEAP_LIMIT)
		__real_blob_free(blob);
	else
		free(blob->data);
	*blob = (struct blob){0};
}
