#include "capture/triggers/binary.h"

#include "capture/arch/arch.h"
#include "capture/system/host.h"
#include "capture/system/proc.h"
#include "formats/base/id.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <stdarg.h>

/* For a system without the loader's cache. */
#define SYSTEM_LIBRARIES                                                                     \
	"/usr/local/lib:/lib/%s-linux-gnu:/lib/arm-linux-gnueabihf:/lib/arm-linux-gnueabi:/" \
	"lib64:/usr/lib64:/lib:/usr/lib:."

void binary_close(struct binary *binary)
{
	elf_image_close(&binary->image);
	blob_free(&binary->file);
}

int binary_open(struct binary *binary, struct unspool_error *error)
{
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(binary->path, &status, error);

	binary_close(binary);
	TRY(fd);
	TRY(blob_map(&binary->file, fd, binary->path, (size_t)status.st_size, error));
	binary->identity = hash_mix(hash_mix(status.st_ino, (uint64_t)status.st_size),
				    timespec_ns(status.st_mtim));
	if (elf_image_open(&binary->image, binary->file.data, binary->file.size, error) < 0)
		return error_prefix(error, binary->path);
	if (!host_runs(binary->image.machine))
		return fail(error, "%s is for another architecture", binary->path);
	return 0;
}

/* This and each search below returns whether the binary is now open. */
PRINTF(3, 4)
static int try_path(struct binary *binary, struct unspool_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(binary->path, sizeof(binary->path), format, arguments);
	va_end(arguments);
	if (binary_open(binary, error) == 0)
		return !binary->wanted || binary->image.machine == binary->wanted;
	return error_is_fatal(error) ? error->status : false;
}

/* "libc.so.6" and "libc-2.31.so" answer to "libc" and "c"; the former to "libc.so" too. */
static bool answers_to(const char *file, const char *name)
{
	if (!starts_with(file, name) && starts_with(file, "lib") && strstr(file, ".so"))
		file += strlen("lib");
	if (!starts_with(file, name))
		return false;

	const char *rest = file + strlen(name);

	return !*rest || starts_with(rest, ".so") ||
	       (strstr(file, ".so") && strchr(".-", *rest) && isdigit((unsigned char)rest[1]));
}

int binary_open_mapped(struct binary *binary, uint32_t pid, const struct unspool_map *map,
		       struct unspool_error *error)
{
	if (*map->path != '/')
		return false;
	return try_path(binary, error, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, map->start,
			map->end)
		       ?: try_path(binary, error, "/proc/%u/root%s", pid, map->path);
}

static int search_process(struct binary *binary, const char *name, uint32_t pid,
			  struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	AUTO_FREE line_list lines = {0};
	int found = false;

	if (strchr(name, '/'))
		return *name == '/' ? try_path(binary, error, "/proc/%u/root%s", pid, name) : false;
	TRY(proc_code_maps(pid, &text, &lines, error));
	vector_for_each (line, &lines)
		if (!found && answers_to(path_base(line->map.path), name))
			found = binary_open_mapped(binary, pid, &line->map, error);
	return found;
}

static int search_libraries(struct binary *binary, const char *name, const char *folder,
			    struct unspool_error *error)
{
	DIR *entries = opendir(folder);
	int found = false;

	if (!entries)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(entries));)
		if (answers_to(entry->d_name, name))
			found = try_path(binary, error, "%s/%s", folder, entry->d_name);
	closedir(entries);
	return found;
}

static int search_folders(struct binary *binary, const char *name, const char *folders,
			  bool libraries, struct unspool_error *error)
{
	AUTO_FREE char *copy = strdup(folders ?: "");
	int found = false;

	TRY_ALLOC(copy, error);
	for (char *rest = copy, *folder; !found && (folder = strsep(&rest, ":"));)
		if (*folder)
			found = try_path(binary, error, "%s/%s", folder, name)
					?: libraries ? search_libraries(binary, name, folder, error)
						     : false;
	return found;
}

/* Every version of its format ends with the libraries' paths, as C strings. */
static int search_loader_cache(struct binary *binary, const char *name, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer cache = {0};
	int found = false;

	TRY(proc_read(&cache, error, "/etc/ld.so.cache"));
	for (const char *at = (char *)cache.data; !found && at < (char *)cache.data + cache.size;
	     at += strlen(at) + 1)
		if (*at == '/' && answers_to(path_base(at), name))
			found = try_path(binary, error, "%s", at);
	return found;
}

static const struct machine *machine_of_program(const char *name)
{
	CLEANUP(binary_close) struct binary program = {0};
	struct unspool_error ignored;
	int found = strchr(name, '/')
			    ? try_path(&program, &ignored, "%s", name)
			    : search_folders(&program, name, getenv("PATH"), false, &ignored);

	return found > 0 ? program.image.machine : HOST_MACHINE;
}

static int find_library(struct binary *binary, const char *name, const char *folders,
			struct unspool_error *error)
{
	char system[sizeof(SYSTEM_LIBRARIES) + 16];

	if (strchr(name, '/'))
		return try_path(binary, error, "%s", name);
	snprintf(system, sizeof(system), SYSTEM_LIBRARIES, HOST_MACHINE->name);
	return search_folders(binary, name, folders, false, error)
		       ?: search_folders(binary, name, getenv("LD_LIBRARY_PATH"), true, error)
		       ?: search_loader_cache(binary, name, error)
		       ?: search_folders(binary, name, system, true, error);
}

static int search_machine(struct binary *binary, const char *name, char **command,
			  struct unspool_error *error)
{
	bool is_command = command && strchr(*command, '/') && !strcmp(path_base(*command), name);
	int found = (is_command ? try_path(binary, error, "%s", *command) : false)
			    ?: search_folders(binary, name, getenv("PATH"), false, error);

	/* Where a library is installed in both kinds, the command's own is meant. */
	binary->wanted = command ? machine_of_program(*command) : HOST_MACHINE;
	return found ?: find_library(binary, name, NULL, error);
}

int binary_find(struct binary *binary, const char *name, const struct options *options,
		struct unspool_error *error)
{
	int found = false;

	for (size_t i = 0; !found && i < options->pids.count; i++)
		found = search_process(binary, name, options->pids.items[i], error);
	if (!found && strchr(name, '/')) {
		snprintf(binary->path, sizeof(binary->path), "%s", name);
		return binary_open(binary, error);
	}
	found = found ?: search_machine(binary, name, options->command, error);
	TRY(found);
	return found ? 0 : fail(error, "found no program or library named %s; give its path", name);
}

uint64_t binary_offset(const struct binary *binary, uint64_t address, uint32_t flags)
{
	vector_for_each (segment, &binary->image.segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    address - segment->p_vaddr < segment->p_filesz &&
		    range_fits(segment->p_offset, address - segment->p_vaddr + 1,
			       binary->file.size))
			return segment->p_offset + (address - segment->p_vaddr);
	return 0;
}

uint64_t binary_address(const struct binary *binary, uint64_t offset)
{
	const GElf_Phdr *segment = elf_image_code_segment(&binary->image, offset, 1);

	return segment ? offset - segment->p_offset + segment->p_vaddr : 0;
}

int binary_open_code(const struct binary *binary, struct code_file *code,
		     struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary debug = {0};

	TRY(code_open(code, &binary->image, error));
	return binary_find_debug_file(binary, &debug) ? code_add_symbols(code, &debug.image, error)
						      : 0;
}

/* The kernel would put an ARM breakpoint in Thumb code, and so break the program. */
static int check_arm_site(const struct binary *binary, uint64_t offset, struct unspool_error *error)
{
	if (host_machine() != binary->image.machine)
		return fail(error, "a 64-bit Arm kernel cannot probe 32-bit code; a system call or "
				   "a tracepoint may serve");
	if (offset % 4 || !symbol_is_in_arm_code(binary, binary_address(binary, offset)))
		return fail(error, "the kernel cannot probe Thumb code, and no symbol shows this "
				   "place to be ARM code; build it with -marm");
	return 0;
}

int binary_add_site(const struct binary *binary, struct trigger *trigger, struct probe_site site,
		    struct unspool_error *error)
{
	if (binary->image.machine->thumb_bit)
		TRY(check_arm_site(binary, site.offset, error));
	vector_for_each (known, &trigger->sites)
		if (known->offset == site.offset && !known->tells_of_load)
			return false;
	if (trigger->sites.count >= PROBE_SITE_LIMIT)
		return fail(error,
			    "it is in more than %d places; narrow the pattern, or give an offset",
			    PROBE_SITE_LIMIT);
	trigger->place = trigger->place ?: strdup(binary->path);
	return trigger->place && vector_push(&trigger->sites, site) ? true : fail_memory(error);
}

int fail_unprobeable(struct unspool_error *error, uint64_t offset)
{
	return fail(error,
		    "the kernel cannot probe the instruction at offset %#" PRIx64
		    "; try SYMBOL+OFFSET with the next one",
		    offset);
}

#define DEBUG_ROOT "/usr/lib/debug"

static bool opens_as_debug(const struct binary *binary, struct binary *debug)
{
	struct unspool_error ignored;

	if (binary_open(debug, &ignored) == 0 &&
	    id_equal(&debug->image.build_id, &binary->image.build_id))
		return true;
	binary_close(debug);
	return false;
}

bool binary_find_debug_file(const struct binary *binary, struct binary *debug)
{
	static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
	struct cursor link = elf_section_bytes(elf_image_section(&binary->image, ".gnu_debuglink"));
	const char *name = path_base(cursor_string(&link));
	struct id_text id = id_text(&binary->image.build_id);
	AUTO_FREE char *path = realpath(binary->path, NULL);

	if (!binary->image.build_id.size)
		return false;
	snprintf(debug->path, sizeof(debug->path), DEBUG_ROOT "/.build-id/%.2s/%s.debug", id.text,
		 id.text + 2);
	if (opens_as_debug(binary, debug))
		return true;
	for (size_t i = 0; path && *name && i < ARRAY_SIZE(places); i++) {
		snprintf(debug->path, sizeof(debug->path), "%s%.*s%s%s", places[i][0],
			 (int)(path_base(path) - path), path, places[i][1], name);
		if (opens_as_debug(binary, debug))
			return true;
	}
	return false;
}

/* Each level has a file open. */
#define DEPTH_LIMIT 16

struct survey {
	const struct options *options;
	file_visitor *visit;
	void *context;
	struct table *seen; /* by identity */
	unsigned depth;
};

const char *binary_dynamic_string(const struct elf_image *image, uint64_t offset)
{
	return cursor_string_at(elf_image_dynamic_target(image, DT_STRTAB), offset);
}

/* The folders that a file names for its libraries, with colons between. */
static const char *own_folders(const struct binary *binary, struct buffer *folders)
{
	static const int64_t tags[] = {DT_RUNPATH, DT_RPATH};
	AUTO_FREE char *path = realpath(binary->path, NULL);
	uint64_t offset;

	for (size_t i = 0; path && i < ARRAY_SIZE(tags); i++) {
		struct cursor entries = elf_image_dynamic(&binary->image);

		if (!elf_image_next_dynamic(&binary->image, &entries, tags[i], &offset))
			continue;

		const char *text = binary_dynamic_string(&binary->image, offset);

		for (struct cursor rest = cursor_over(text, strlen(text)); cursor_left(&rest);)
			if (cursor_skip_text(&rest, "$ORIGIN") ||
			    cursor_skip_text(&rest, "${ORIGIN}"))
				buffer_add(folders, path, (size_t)(path_base(path) - path));
			else
				buffer_add_char(folders, (char)cursor_u8(&rest));
		buffer_add_char(folders, ':');
	}
	return buffer_text(folders);
}

static int add_file(struct survey *survey, const struct binary *binary, bool with_needs,
		    struct unspool_error *error);

static int add_library(struct survey *survey, const char *name, const struct binary *user,
		       struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary library = {.wanted = user->image.machine};
	CLEANUP(buffer_free) struct buffer folders = {0};
	int found = find_library(&library, name, own_folders(user, &folders), error);

	return found > 0 ? add_file(survey, &library, true, error) : found;
}

/* The loader of a program is its C library too, if that is musl. */
static int add_needs(struct survey *survey, const struct binary *binary,
		     struct unspool_error *error)
{
	const struct elf_image *image = &binary->image;
	const GElf_Phdr *loader = elf_image_segment(image, PT_INTERP);
	struct cursor path = loader ? elf_image_at(image, loader->p_vaddr) : (struct cursor){0};
	struct cursor entries = elf_image_dynamic(image);

	if (loader)
		TRY(add_library(survey, cursor_string(&path), binary, error));
	for (uint64_t offset; elf_image_next_dynamic(image, &entries, DT_NEEDED, &offset);)
		TRY(add_library(survey, binary_dynamic_string(image, offset), binary, error));
	return 0;
}

static int add_file(struct survey *survey, const struct binary *binary, bool with_needs,
		    struct unspool_error *error)
{
	if (table_get_number(survey->seen, binary->identity))
		return 0;
	TRY_ALLOC(table_put_number(survey->seen, binary->identity, 1), error);
	TRY(survey->visit(survey->context, binary, error));
	survey->depth++;

	int status =
		with_needs && survey->depth < DEPTH_LIMIT ? add_needs(survey, binary, error) : 0;

	survey->depth--;
	return status;
}

static int add_named(struct survey *survey, const char *name, struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary binary = {0};

	if (binary_find(&binary, name, survey->options, error) == 0)
		return add_file(survey, &binary, true, error);
	return error_is_fatal(error) ? error->status : 0;
}

static int add_mapped(struct survey *survey, uint32_t pid, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	CLEANUP(binary_close) struct binary binary = {0};
	AUTO_FREE line_list lines = {0};

	TRY(proc_code_maps(pid, &text, &lines, error));
	vector_for_each (line, &lines) {
		int found = binary_open_mapped(&binary, pid, &line->map, error);

		TRY(found > 0 ? add_file(survey, &binary, false, error) : found);
	}
	return 0;
}

static int add_preloaded(struct survey *survey, const char *list, struct unspool_error *error)
{
	AUTO_FREE char *copy = strdup(list ?: "");
	char *rest = copy;

	TRY_ALLOC(copy, error);
	for (const char *name; (name = strtok_r(rest, ": ", &rest));)
		TRY(add_named(survey, name, error));
	return 0;
}

/* Any word of a command may be the real program, as in `env LD_PRELOAD=x ./app'. */
static int add_likely(struct survey *survey, struct unspool_error *error)
{
	static const char preload[] = "LD_PRELOAD=";
	char **command = survey->options->command;

	for (char **word = command; word && *word; word++) {
		if (starts_with(*word, preload))
			TRY(add_preloaded(survey, *word + strlen(preload), error));
		else if (word == command || (strchr(*word, '/') && access(*word, X_OK) == 0))
			TRY(add_named(survey, *word, error));
	}
	return add_preloaded(survey, getenv("LD_PRELOAD"), error);
}

int loaded_files_visit(const struct options *options, const char *const *others,
		       file_visitor *visit, void *context, struct unspool_error *error)
{
	CLEANUP(table_free) struct table seen = {0};
	struct survey survey = {
		.options = options, .visit = visit, .context = context, .seen = &seen};

	vector_for_each (pid, &options->pids)
		TRY(add_mapped(&survey, *pid, error));
	if (!options->pids.count)
		TRY(add_likely(&survey, error));
	for (; *others; others++)
		TRY(add_named(&survey, *others, error));
	return 0;
}
