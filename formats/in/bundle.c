#include "formats/in/bundle.h"

#include "formats/base/id.h"
#include "formats/elf/image.h"

#include <limits.h>

#define MEMBER_LIMIT 250000
#define NAMES_LIMIT (128 * MIB)
#define ARCHIVE_LIMIT 256 /* each keeps a descriptor open */
#define LINK_LIMIT 8
/* How far what may never be needed is read, to tell whether it is damaged. */
#define SKIM_LIMIT (16 * MIB)

/* Joins two paths, as if the top of the bundle were the root. What is too long is cut. */
static const char *join(char path[PATH_MAX], const char *folder, const char *name)
{
	char whole[PATH_MAX], *rest = whole;
	size_t size = 0;

	snprintf(whole, sizeof(whole) - 1, "%s/%s", folder, name);
	for (const char *part; (part = strsep(&rest, "/"));) {
		if (strcmp(part, "..") == 0) {
			while (size && path[--size] != '/')
				;
		} else if (*part && strcmp(part, ".") != 0) {
			size += (size_t)sprintf(path + size, "%s%s", size ? "/" : "", part);
		}
	}
	path[size] = 0;
	return path;
}

static const char *keep_name(struct bundle *bundle, const char *folder, const char *name)
{
	char path[PATH_MAX];

	join(path, folder, name);
	return arena_text(&bundle->arena, path, strlen(path));
}

static bool looks_like_module(const struct bundle_member *member)
{
	struct cursor head = cursor_over(member->head, member->head_size);
	const uint8_t *ident = cursor_take(&head, EI_NIDENT);
	uint16_t type = cursor_u16(&head);

	return !head.failed && memcmp(ident, ELFMAG, SELFMAG) == 0 &&
	       (type == ET_EXEC || type == ET_DYN);
}

static int describe_module(struct bundle *bundle, struct unpacking *unpacking,
			   struct bundle_member *member, int fd, struct unspool_error *error)
{
	CLEANUP(blob_free) struct blob content = {0};
	CLEANUP(elf_image_close) struct elf_image image = {0};

	TRY(blob_map_whole(&content, fd, bundle->name, error));
	/* The holes of a sparse file cost nothing to unpack, but hashing reads them. */
	TRY(unpacking_spend(unpacking, content.size, error));
	if (elf_image_open(&image, content.data, content.size, error) < 0)
		return error_is_fatal(error) ? error->status : 0;

	struct unspool_id hash = id_of_content(content.data, content.size);

	member->id = image.build_id.size ? image.build_id : hash;
	member->fingerprint = id_hash(&hash) | 1;
	member->has_symbols = elf_image_section(&image, ".symtab");
	member->has_dwarf = elf_image_has_dwarf(&image);
	member->has_code = !elf_image_is_debug_only(&image);
	bundle->module_count++;
	return 0;
}

static int add_archive(struct bundle *bundle, struct layers *layers, struct bundle_place place,
		       const char *folder, struct unspool_error *error);

static int describe_content(struct bundle *bundle, const struct layers *archive,
			    struct bundle_member *member, struct unspool_error *error)
{
	CLEANUP(layers_close) struct layers layers = layers_borrow(archive);
	struct unpacking *unpacking = layers.unpacking;
	size_t faults = unpacking->faults;
	int packing = layers_decompress(&layers, error);

	TRY(packing);
	member->is_archive = packing != PACKING_NONE;
	if (member->is_archive)
		return add_archive(bundle, &layers, member->place, member->name, error);

	struct cursor head = layers_head(&layers);

	member->head_size = MIN(sizeof(member->head), cursor_left(&head));
	memcpy(member->head, head.at, member->head_size);
	if (!looks_like_module(member))
		return layers_skim(&layers, SKIM_LIMIT, error);

	AUTO_CLOSE int fd = unpack_content(&layers, error);

	TRY(fd);
	return unpacking->faults == faults ? describe_module(bundle, unpacking, member, fd, error)
					   : 0;
}

/* A hard link names its target from the top of its archive, and a symbolic one from beside it. */
static const char *keep_target(struct bundle *bundle, const struct layer_member *entry,
			       const char *folder, const char *name)
{
	char parent[PATH_MAX];

	return entry->hard_target
		       ? keep_name(bundle, folder, entry->hard_target)
		       : keep_name(bundle, join(parent, name, ".."), entry->symbolic_target);
}

static int add_member(struct bundle *bundle, const struct layers *archive, const char *folder,
		      struct bundle_member member, struct unspool_error *error)
{
	const struct layer_member entry = layers_member(archive);
	const bool is_link = entry.hard_target || entry.symbolic_target;

	if (!is_link && !entry.is_file)
		return 0;
	if (bundle->members.count >= MEMBER_LIMIT || bundle->arena.total > NAMES_LIMIT)
		return fail(error,
			    "%s holds more than the limit of %d files, or of 128 MiB of names; "
			    "unpack it first",
			    bundle->name, MEMBER_LIMIT);
	member.name = keep_name(bundle, folder, entry.name ?: "?");
	TRY_ALLOC(member.name, error);
	if (is_link)
		TRY_ALLOC(member.target = keep_target(bundle, &entry, folder, member.name), error);
	else
		TRY(describe_content(bundle, archive, &member, error));
	TRY_ALLOC(vector_push(&bundle->members, member), error);
	TRY_ALLOC(table_put_number(&bundle->by_name, hash_text(0, member.name),
				   bundle->members.count),
		  error);
	return 0;
}

static int add_members(struct bundle *bundle, const struct layers *below, const char *folder,
		       struct unspool_error *error)
{
	CLEANUP(layers_close) struct layers layers = layers_borrow(below);
	struct bundle_member member = {.place.archive = bundle->archives.count - 1};
	int status;

	TRY(layers_enter(&layers, error));
	for (; (status = layers_next_member(&layers, error)) > 0; member.place.position++)
		TRY(add_member(bundle, &layers, folder, member, error));
	return status;
}

/*
 * A zip file is read from its end, so it must be a file. A tar file is read as it comes, and a copy
 * only saves unpacking it again for each member that is needed.
 */
static int add_archive(struct bundle *bundle, struct layers *layers, struct bundle_place place,
		       const char *folder, struct unspool_error *error)
{
	const size_t number = bundle->archives.count;

	if (number == ARCHIVE_LIMIT)
		return fail(error, "%s holds more than the limit of %d archives; unpack it first",
			    bundle->name, ARCHIVE_LIMIT);
	TRY_ALLOC(vector_push(&bundle->archives, (struct bundle_archive){-1, place}), error);
	if (layers_file(layers) < 0 && layers_packing(layers, error) == PACKING_TAR) {
		layers_start_copy(layers);
		TRY(add_members(bundle, layers, folder, error));
		TRY(layers_skim(layers, SKIM_LIMIT, error));
		return layers_take_copy(layers, &bundle->archives.items[number].fd, error);
	}

	int fd = unpack_content(layers, error);

	TRY(fd);
	bundle->archives.items[number].fd = fd;
	TRY(layers_add_file(layers, fd, error));
	TRY(layers_packing(layers, error));
	return add_members(bundle, layers, folder, error);
}

int bundle_open(struct bundle *bundle, struct layers *input, struct layers *layers,
		struct unspool_error *error)
{
	const struct unpacking *unpacking = layers->unpacking;

	bundle->name = arena_text(&bundle->arena, unpacking->name, strlen(unpacking->name));
	TRY_ALLOC(bundle->name, error);
	TRY(add_archive(bundle, layers, (struct bundle_place){0}, "", error));
	bundle->packed_size = unpacking->packed_size;

	int *fd = &bundle->archives.items[0].fd;

	if (*fd >= 0)
		return 0;
	if (layers_file(input) < 0)
		return layers_take_copy(input, fd, error);
	*fd = unpack_content(input, error);
	return MIN(*fd, 0);
}

int bundle_open_path(struct bundle *bundle, const char *path, struct unspool_error *error)
{
	struct unpacking unpacking = {.name = path};
	CLEANUP(layers_close) struct layers input = {.unpacking = &unpacking};
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;

	AUTO_CLOSE int fd = file_open_regular(path, &status, error);

	TRY(fd);
	TRY(layers_add_file(&input, fd, error));

	CLEANUP(layers_close) struct layers layers = layers_borrow(&input);
	int packing = layers_decompress(&layers, error);

	TRY(packing);
	if (packing != PACKING_NONE)
		TRY(bundle_open(bundle, &input, &layers, error));
	if (unpacking.faults && !bundle->module_count)
		return fail(error, "%s is cut or damaged (%s), and no module in it is whole", path,
			    unpacking.first_fault);
	return 0;
}

void bundle_free(struct bundle *bundle)
{
	vector_for_each (archive, &bundle->archives)
		close_pointed(&archive->fd);
	free(bundle->archives.items);
	free(bundle->members.items);
	table_free(&bundle->by_name);
	arena_free(&bundle->arena);
	*bundle = (struct bundle){0};
}

const struct bundle_member *bundle_find(const struct bundle *bundle, const char *folder,
					const char *name)
{
	char path[PATH_MAX];

	name = join(path, folder, name);
	for (int links = 0; links <= LINK_LIMIT; links++) {
		uint64_t number = table_get_number(&bundle->by_name, hash_text(0, name));

		if (!number)
			break;
		name = bundle->members.items[number - 1].target;
		if (!name)
			return &bundle->members.items[number - 1];
	}
	return NULL;
}

static size_t worth(const struct bundle_member *member)
{
	return 1 + 2 * (size_t)member->has_dwarf + member->has_symbols;
}

/* How many names two paths have in common, counted from their ends. */
static size_t shared_names(const char *a, const char *b)
{
	size_t i = strlen(a), k = strlen(b), count = 0;

	for (; i && k && a[i - 1] == b[k - 1]; i--, k--)
		count += a[i - 1] == '/';
	return count + ((!i || a[i - 1] == '/') && (!k || b[k - 1] == '/'));
}

const struct bundle_member *bundle_find_binary(const struct bundle *bundle,
					       const struct unspool_map *map)
{
	const struct bundle_member *best = NULL;
	size_t most = 0;

	vector_for_each (member, &bundle->members) {
		if (!member->has_code || (map->id.size && !id_equal(&member->id, &map->id)))
			continue;

		size_t merit = map->id.size ? worth(member) : shared_names(member->name, map->path);

		if (merit > most) {
			best = member;
			most = merit;
		}
	}
	return best;
}

const struct bundle_member *bundle_find_debug_file(const struct bundle *bundle,
						   const struct unspool_id *id)
{
	const struct bundle_member *best = NULL;

	vector_for_each (member, &bundle->members)
		if (id->size && id_equal(&member->id, id) &&
		    worth(member) > (best ? worth(best) : 1))
			best = member;
	return best;
}

int bundle_reach(const struct bundle *bundle, struct bundle_place place, struct layers *layers,
		 struct unspool_error *error)
{
	const struct bundle_archive *archive = &bundle->archives.items[place.archive];

	if (archive->fd < 0 && place.archive)
		TRY(bundle_reach(bundle, archive->place, layers, error));
	else
		TRY(layers_add_file(layers, archive->fd, error));
	TRY(layers_decompress(layers, error));
	TRY(layers_enter(layers, error));
	for (size_t i = 0; i <= place.position; i++) {
		int found = layers_next_member(layers, error);

		TRY(found);
		if (!found)
			return fail(error, "%s changed while it was read", bundle->name);
	}
	return layers_decompress(layers, error);
}

int bundle_extract(const struct bundle *bundle, const struct bundle_member *member,
		   struct unspool_error *error)
{
	struct unpacking unpacking = {.name = bundle->name, .packed_size = bundle->packed_size};
	CLEANUP(layers_close) struct layers layers = {.unpacking = &unpacking};

	TRY(bundle_reach(bundle, member->place, &layers, error));
	return unpack_content(&layers, error);
}

int bundle_load(const struct bundle *bundle, const struct bundle_member *member,
		struct blob *content, struct unspool_error *error)
{
	if (!member->fingerprint)
		return fail(error, "%s: %s is cut or damaged, or no ELF file", bundle->name,
			    member->name);

	AUTO_CLOSE int fd = bundle_extract(bundle, member, error);

	TRY(fd);
	return blob_map_whole(content, fd, bundle->name, error);
}
