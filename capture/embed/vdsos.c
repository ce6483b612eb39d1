#include "capture/embed/vdsos.h"

#include "capture/system/proc.h"
#include "formats/base/id.h"
#include "formats/elf/image.h"

#include <sys/auxv.h>

#define VDSO_LIMIT MIB

static struct vdso *vdso_at(struct vdsos *vdsos, uint64_t address)
{
	return &vdsos->by_width[address > UINT32_MAX];
}

/* Leaves it empty unless its content is an ELF file of the machine that its place suggests. */
static int take_content(struct vdsos *vdsos, struct vdso *vdso, struct unspool_error *error)
{
	CLEANUP(elf_image_close) struct elf_image image = {0};
	int status = elf_image_open(&image, vdso->content.data, vdso->content.size, error);

	if (status == 0 && image.machine && image.word_size == (vdso == vdsos->by_width ? 4 : 8))
		vdso->id = image.build_id.size ? image.build_id
					       : id_of_content(image.data, image.size);
	else
		blob_free(&vdso->content);
	return status < 0 && error_is_fatal(error) ? status : 0;
}

int vdsos_open(struct vdsos *vdsos, struct unspool_error *error)
{
	const void *own = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct vdso *vdso = &vdsos->by_width[sizeof(own) == 8];
	struct maps_line line;

	TRY(proc_own_map(own, &line, error));
	if (!own || !line.map.end)
		return 0;
	TRY(blob_allocate(&vdso->content, line.map.end - line.map.start, error));
	memcpy(vdso->content.data, own, vdso->content.size);
	return take_content(vdsos, vdso, error);
}

static int attach(const struct vdso *vdso, struct spool_file *file, struct unspool_error *error)
{
	CLEANUP(spool_compressor_free) struct spool_compressor compressor = {0};
	struct attachment_key key = {.kind = ATTACHMENT_ELF, .id = vdso->id};
	struct unspool_span whole = {.size = vdso->content.size, .data = vdso->content.data};

	return whole.size && file
		       ? spool_file_attach(file, &compressor, &key, whole.size, &whole, 1, error)
		       : 0;
}

int vdsos_identify(struct vdsos *vdsos, uint32_t tid, struct unspool_map *map,
		   struct unspool_error *error)
{
	struct vdso *vdso = vdso_at(vdsos, map->start);
	uint64_t size = map->end - map->start;

	if (!vdso->id.size && size <= VDSO_LIMIT) {
		TRY(blob_allocate(&vdso->content, size, error));
		if (proc_read_memory(tid, map->start, size, vdso->content.data) != size)
			memset(vdso->content.data, 0, size);
		TRY(take_content(vdsos, vdso, error));
		TRY(attach(vdso, vdsos->file, error));
	}
	map->id = vdso->id;
	return 0;
}

int vdsos_attach(struct vdsos *vdsos, struct spool_file *file, struct unspool_error *error)
{
	vdsos->file = file;
	for (size_t i = 0; i < ARRAY_SIZE(vdsos->by_width); i++)
		TRY(attach(&vdsos->by_width[i], file, error));
	return 0;
}

void vdsos_close(struct vdsos *vdsos)
{
	for (size_t i = 0; i < ARRAY_SIZE(vdsos->by_width); i++)
		blob_free(&vdsos->by_width[i].content);
}
