#include "capture/embed/modules.h"

#include "capture/arch/arch.h"
#include "capture/system/proc.h"
#include "formats/base/id.h"
#include "formats/elf/image.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* Leaves it empty unless its content is an ELF file. */
static int take_content(struct vdso *vdso, struct unspool_error *error)
{
	CLEANUP(elf_image_close) struct elf_image image = {0};
	int status = elf_image_open(&image, vdso->content.data, vdso->content.size, error);

	if (status == 0)
		vdso->id = image.build_id.size ? image.build_id
					       : id_of_content(image.data, image.size);
	else
		blob_free(&vdso->content);
	return only_fatal(status, error);
}

int vdsos_open(struct vdsos *vdsos, struct unspool_error *error)
{
	const void *own = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct vdso *vdso = &vdsos->by_width[sizeof(own) == 8];
	struct maps_line line;

	TRY(proc_map_at((uint32_t)getpid(), (uintptr_t)own, &line, error));
	if (!own || !line.map.end)
		return 0;
	TRY(blob_allocate(&vdso->content, line.map.end - line.map.start, error));
	memcpy(vdso->content.data, own, vdso->content.size);
	return take_content(vdso, error);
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

/* A program of nothing but its headers, which is never let run. */
static int write_empty_program(const struct machine *machine)
{
	const size_t word = machine->word_size;
	CLEANUP(buffer_free) struct buffer file = {0};
	struct unspool_error ignored;
	GElf_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
					word == 8 ? ELFCLASS64 : ELFCLASS32, ELFDATA2LSB,
					EV_CURRENT},
			    .e_type = ET_EXEC,
			    .e_machine = machine->id,
			    .e_entry = MIB,
			    .e_phoff = elf_record_size(word, ELF_T_EHDR),
			    .e_flags = machine->id == EM_ARM ? EF_ARM_EABI_VER5 : 0,
			    .e_phentsize = elf_record_size(word, ELF_T_PHDR),
			    .e_phnum = 1};
	int fd = memfd_create("unspool-vdso", MFD_CLOEXEC);

	elf_add(&file, word, ELF_T_EHDR, &header);
	elf_add(&file, word, ELF_T_PHDR,
		&(GElf_Phdr){PT_LOAD, PF_R, .p_vaddr = MIB, .p_filesz = 1, .p_memsz = 1});
	file_write(fd, "", file.data, file.size, &ignored);
	return fd;
}

static int read_from(pid_t pid, struct vdso *vdso, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	AUTO_FREE line_list lines = {0};

	TRY(proc_maps((uint32_t)pid, &text, &lines, error));
	vector_for_each (line, &lines) {
		if (strcmp(line->map.path, "[vdso]") != 0)
			continue;
		TRY(blob_allocate(&vdso->content, line->map.end - line->map.start, error));
		proc_read_memory((uint32_t)pid, line->map.start, vdso->content.size,
				 vdso->content.data);
		return take_content(vdso, error);
	}
	return 0;
}

/* A target may have gone, or changed its copy, so a program is started just to be read. */
static int fetch(const struct machine *machine, struct vdso *vdso, struct unspool_error *error)
{
	AUTO_CLOSE int program = write_empty_program(machine);
	pid_t pid = fork();
	int status = 0;

	if (!pid) {
		sigset_t none;

		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
			fexecve(program, (char *[]){"unspool-vdso", NULL}, (char *[]){NULL});
		_exit(1);
	}
	if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status))
		return 0;
	status = read_from(pid, vdso, error);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return status;
}

int vdsos_identify(struct vdsos *vdsos, struct unspool_map *map, struct unspool_error *error)
{
	bool is_wide = map->start > UINT32_MAX;
	struct vdso *vdso = &vdsos->by_width[is_wide];
	const struct machine *machine = is_wide ? host_machine() : host_machine()->compat.machine;

	if (!vdso->id.size && !vdso->was_sought && machine) {
		vdso->was_sought = true;
		TRY(fetch(machine, vdso, error));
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
