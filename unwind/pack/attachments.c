#include "unwind/pack/attachments.h"

#include "formats/base/id.h"
#include "formats/spool/reduce.h"
#include "formats/spool/store.h"

int cargo_open(struct cargo *cargo, int fd, const struct unspool_pack_options *options,
	       struct unspool_error *error)
{
	const char *name = strings_intern(&cargo->strings, options->name ?: "the spool file");

	cargo->embed = options->embed;
	if (options->store) {
		TRY(store_prepare(options->store, error));
		cargo->store = strings_intern(&cargo->strings, options->store);
	}
	if (!name || (options->store && !cargo->store))
		return fail_memory(error);
	return spool_file_new(fd, name, &cargo->file, error);
}

/* Returns 1 the first time that it sees a key. */
static int is_new(struct cargo *cargo, const struct attachment_key *key,
		  struct unspool_error *error)
{
	uint64_t hash = attachment_key_hash(key);

	if (table_get_number(&cargo->done, hash))
		return 0;
	return table_put_number(&cargo->done, hash, 1) ? 1 : fail_memory(error);
}

/* Reducing turns the sections that it drops into empty ones, which a linker does only for data. */
static bool is_reduced(const struct elf_image *image)
{
	vector_for_each (section, &image->sections)
		if (section->header.sh_type == SHT_NOBITS &&
		    !(section->header.sh_flags & SHF_WRITE))
			return true;
	return false;
}

/* A reduced copy must not take the name of the whole file, which could then never be stored. */
static enum store_entry entry_for(const struct cargo *cargo, const struct attachment_key *key,
				  const struct object *object)
{
	bool full = cargo->embed == UNSPOOL_EMBED_FULL;

	if (key->kind == ATTACHMENT_DEBUG)
		return full && object_has_dwarf(object) ? STORE_DEBUG : STORE_DEBUG_TABLES;
	return full && !is_reduced(&object->image) ? STORE_FULL : STORE_TABLES;
}

static int add_object(struct cargo *cargo, const struct attachment_key *key,
		      const struct object *object, struct unspool_error *error)
{
	CLEANUP(elf_parts_free) struct elf_parts parts = {0};
	CLEANUP(output_close) struct output output = {0};
	const struct elf_image *image = &object->image;
	enum store_entry entry = entry_for(cargo, key, object);
	char path[PATH_MAX];
	int status = is_new(cargo, key, error);

	if (status <= 0 || (cargo->store && store_has(cargo->store, &key->id, entry)))
		return MIN(status, 0);
	TRY(elf_parts_choose(&parts, image, cargo->embed, error));
	if (!cargo->store)
		return spool_file_attach(cargo->file, &cargo->compressor, key,
					 elf_parts_size(image), parts.list.items, parts.list.count,
					 error);
	if (!store_path(cargo->store, &key->id, entry, path))
		return fail(error, "the store's path is too long: %s", cargo->store);
	TRY(store_write(&output, path, 0666, elf_parts_size(image), parts.list.items,
			parts.list.count, error));
	return output_commit(&output, error);
}

int cargo_add_module(struct cargo *cargo, const struct finding *finding,
		     struct unspool_error *error)
{
	const struct module_files *files = &finding->module->files;
	struct attachment_key key = {.kind = ATTACHMENT_ELF, .id = finding->report.found_id};
	const struct object *binary = &files->binary, *debug = &files->debug;

	if (cargo->embed == UNSPOOL_EMBED_NONE)
		return 0;
	/* A fuller copy of the binary stands in for it. */
	if (debug->fingerprint && !object_is_debug_only(debug) && debug->path)
		binary = debug;
	TRY(add_object(cargo, &key, binary, error));
	key.kind = ATTACHMENT_DEBUG;
	return debug->fingerprint && debug != binary ? add_object(cargo, &key, debug, error) : 0;
}

static int add_jit_file(struct cargo *cargo, const struct space *space, struct attachment_key key,
			struct unspool_error *error)
{
	CLEANUP(blob_free) struct blob content = {0};
	int status = is_new(cargo, &key, error);

	if (status <= 0)
		return status;
	TRY(jit_load_file(space, &key, &content, error));
	if (!content.size)
		return 0;
	return spool_file_attach(cargo->file, &cargo->compressor, &key, content.size,
				 &(struct unspool_span){0, content.size, content.data}, 1, error);
}

int cargo_add_jit(struct cargo *cargo, const struct space *space, uint32_t pid,
		  struct unspool_error *error)
{
	TRY(add_jit_file(cargo, space, jit_attachment_key(ATTACHMENT_PERF_MAP, pid, space->life),
			 error));
	return add_jit_file(cargo, space, jit_attachment_key(ATTACHMENT_JITDUMP, pid, space->life),
			    error);
}

void cargo_free(struct cargo *cargo)
{
	spool_compressor_free(&cargo->compressor);
	table_free(&cargo->done);
	spool_file_free(cargo->file);
	strings_free(&cargo->strings);
}
