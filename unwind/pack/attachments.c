#include "unwind/pack/attachments.h"

#include "formats/base/id.h"
#include "formats/elf/compose.h"
#include "formats/spool/reduce.h"
#include "formats/spool/store.h"

int attachments_open(struct attachments *attachments, int fd,
		     const struct unspool_pack_options *options, struct unspool_error *error)
{
	const char *name = strings_intern(&attachments->strings, options->name ?: "the spool file");

	attachments->embed = options->embed;
	if (options->store) {
		TRY(store_prepare(options->store, error));
		attachments->store = strings_intern(&attachments->strings, options->store);
	}
	if (!name || (options->store && !attachments->store))
		return fail_memory(error);
	return spool_file_new(fd, name, &attachments->file, error);
}

/* Returns 1 the first time that it sees a key. */
static int is_new(struct attachments *attachments, const struct attachment_key *key,
		  struct unspool_error *error)
{
	uint64_t hash = attachment_key_hash(key);

	if (table_get_number(&attachments->done, hash))
		return 0;
	return table_put_number(&attachments->done, hash, 1) ? 1 : fail_memory(error);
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
static enum store_entry entry_for(const struct attachments *attachments,
				  const struct attachment_key *key, const struct object *object)
{
	bool full = attachments->embed == UNSPOOL_EMBED_FULL;

	if (key->kind == ATTACHMENT_DEBUG)
		return full && elf_image_has_dwarf(&object->image) ? STORE_DEBUG
								   : STORE_DEBUG_TABLES;
	return full && !is_reduced(&object->image) ? STORE_FULL : STORE_TABLES;
}

static int add_object(struct attachments *attachments, const struct attachment_key *key,
		      const struct object *object, struct unspool_error *error)
{
	CLEANUP(elf_parts_free) struct elf_parts parts = {0};
	CLEANUP(output_close) struct output output = {0};
	const struct elf_image *image = &object->image;
	enum store_entry entry = entry_for(attachments, key, object);
	const bool is_whole_module = key->kind != ATTACHMENT_NAMES; /* only those are stored */
	const char *store = is_whole_module ? attachments->store : NULL;
	char path[PATH_MAX];
	int status = is_new(attachments, key, error);

	if (status <= 0 || (store && store_has(store, &key->id, entry)))
		return MIN(status, 0);
	/* A reduced file that has frame code was given it for a reason. */
	TRY(elf_parts_choose(&parts, image, attachments->embed,
			     is_whole_module && is_reduced(image), error));
	if (!store)
		return spool_file_attach(attachments->file, &attachments->compressor, key,
					 elf_parts_size(image), parts.list.items, parts.list.count,
					 error);
	if (!store_path(store, &key->id, entry, path))
		return fail(error, "the store's path is too long: %s", store);
	TRY(store_write(&output, path, 0666, elf_parts_size(image), parts.list.items,
			parts.list.count, error));
	return output_commit(&output, error);
}

static int attach_whole(struct attachments *attachments, const struct attachment_key *key,
			const void *content, size_t size, struct unspool_error *error)
{
	return size ? spool_file_attach(attachments->file, &attachments->compressor, key, size,
					&(struct unspool_span){0, size, content}, 1, error)
		    : 0;
}

static int add_split(void *parts, const char *path, const struct blob *content,
		     struct unspool_error *error)
{
	(void)path;
	(void)error;
	elf_add_part(parts, content->data, content->size);
	return 0;
}

/* These have no place in a store. The supplement comes first. */
static int add_dwarf_parts(struct attachments *attachments, const struct finding *finding,
			   struct unspool_error *error)
{
	const struct attachment_key key = {.kind = ATTACHMENT_DWARF_PARTS,
					   .id = finding->report.found_id};
	const struct module_files *files = &finding->module->files;
	CLEANUP(buffer_free) struct buffer parts = {0};
	struct debug_info *info;
	int status = is_new(attachments, &key, error);

	if (status <= 0)
		return status;
	if (files->supplement.path)
		elf_add_part(&parts, files->supplement.file.data, files->supplement.file.size);
	if (files->parts.size)
		buffer_add(&parts, files->parts.data, files->parts.size);
	TRY(module_files_open_dwarf(files, finding->module->uses_host, &info, error));
	status = info ? debug_info_visit_splits(info, add_split, &parts, error) : 0;
	debug_info_free(info);
	TRY(status);
	return parts.failed ? fail_memory(error)
			    : attach_whole(attachments, &key, parts.data, parts.size, error);
}

int attachments_add_names(struct attachments *attachments, const struct unspool_id *id,
			  const struct module *namer, struct unspool_error *error)
{
	const struct attachment_key key = {.kind = ATTACHMENT_NAMES, .id = *id};

	return attachments->embed == UNSPOOL_EMBED_NONE
		       ? 0
		       : add_object(attachments, &key, &namer->files.binary, error);
}

int attachments_add_module(struct attachments *attachments, const struct finding *finding,
			   struct unspool_error *error)
{
	const struct module_files *files = &finding->module->files;
	struct attachment_key key = {.kind = ATTACHMENT_ELF, .id = finding->report.found_id};
	const struct object *binary = &files->binary, *debug = &files->debug;

	if (attachments->embed == UNSPOOL_EMBED_NONE)
		return 0;
	/* A fuller copy of the binary stands in for it. */
	if (debug->fingerprint && !elf_image_is_debug_only(&debug->image) && debug->path)
		binary = debug;
	TRY(add_object(attachments, &key, binary, error));
	if (attachments->embed == UNSPOOL_EMBED_FULL)
		TRY(add_dwarf_parts(attachments, finding, error));
	key.kind = ATTACHMENT_DEBUG;
	return debug->fingerprint && debug != binary ? add_object(attachments, &key, debug, error)
						     : 0;
}

static int add_generated(struct attachments *attachments, const struct code_generator *generator,
			 const struct space *space, const struct attachment_key *key,
			 struct unspool_error *error)
{
	CLEANUP(blob_free) struct blob content = {0};
	int status = is_new(attachments, key, error);

	if (status <= 0)
		return status;
	TRY(generator->hooks->load_file(generator->state, key, space->jitdump, &content, error));
	return attach_whole(attachments, key, content.data, content.size, error);
}

int attachments_add_generated(struct attachments *attachments, const struct space *space,
			      uint32_t pid, struct unspool_error *error)
{
	vector_for_each (each, &space->owner->runtimes.generators)
		for (uint64_t kinds = each->hooks->file_kinds; kinds; kinds &= kinds - 1) {
			const struct attachment_key key =
				jit_attachment_key(__builtin_ctzll(kinds), pid, space->generation);

			TRY(add_generated(attachments, each, space, &key, error));
		}
	return 0;
}

void attachments_free(struct attachments *attachments)
{
	spool_compressor_free(&attachments->compressor);
	table_free(&attachments->done);
	spool_file_free(attachments->file);
	strings_free(&attachments->strings);
}
