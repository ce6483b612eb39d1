#include "formats/in/perf/header.h"

#include "formats/elf/compose.h"

#define UNKNOWN_OFFSET UINT64_MAX

enum {
	TYPE_KERNEL,
	TYPE_KERNEL_MODULE,
	TYPE_ELF,
	TYPE_DEX,
	TYPE_SYMBOL_MAP,
};

/* The numbers of fields in FILE2's messages. */
enum {
	FILE_PATH = 1,
	FILE_TYPE,
	FILE_FIRST_ADDRESS,
	FILE_SYMBOL,
	FILE_ELF = 6,
	SYMBOL_ADDRESS = 1,
	SYMBOL_SIZE,
	SYMBOL_NAME,
};

/* A field of a protocol buffer is a number or some bytes. Its own number is 0 past the last. */
struct field {
	uint64_t number, value;
	struct cursor bytes;
};

static struct field take_field(struct cursor *message)
{
	uint64_t tag = cursor_uleb(message);
	struct field field = {.value = cursor_uleb(message)};

	if (tag % 8 == 2)
		field.bytes = cursor_split(message, field.value);
	field.number = message->failed || (tag % 8 != 0 && tag % 8 != 2) ? 0 : tag / 8;
	return field;
}

static bool add_symbol(struct own_symbols *own, struct own_file *file, uint64_t start,
		       uint64_t size, struct cursor name)
{
	if (!cursor_left(&name) || !*name.at)
		return true;

	const struct kernel_symbol symbol = {
		start, add_saturating(start, size),
		arena_text(&own->strings.arena, (const char *)name.at, cursor_left(&name)), ""};

	return symbol.name && vector_push(&file->symbols, symbol);
}

static struct cursor take_text(struct cursor *fields)
{
	const char *text = cursor_string(fields);

	return cursor_over(text, strlen(text));
}

static bool read_plain(struct own_symbols *own, struct cursor fields, struct own_file *file,
		       struct cursor *path)
{
	*path = take_text(&fields);
	file->type = cursor_u32(&fields);
	file->first_address = cursor_u64(&fields);
	for (uint32_t left = cursor_u32(&fields); left && !fields.failed; left--) {
		uint64_t start = cursor_u64(&fields), size = cursor_u32(&fields);

		if (!add_symbol(own, file, start, size, take_text(&fields)))
			return false;
	}
	if (file->type == TYPE_ELF && cursor_left(&fields) >= sizeof(uint64_t))
		file->first_offset = cursor_u64(&fields);
	return true;
}

static bool read_symbol_message(struct own_symbols *own, struct cursor message,
				struct own_file *file)
{
	struct field fields[SYMBOL_NAME + 1] = {0};

	for (struct field field; (field = take_field(&message)).number;)
		fields[field.number <= SYMBOL_NAME ? field.number : 0] = field;
	return add_symbol(own, file, fields[SYMBOL_ADDRESS].value, fields[SYMBOL_SIZE].value,
			  fields[SYMBOL_NAME].bytes);
}

static bool read_message(struct own_symbols *own, struct cursor message, struct own_file *file,
			 struct cursor *path)
{
	for (struct field field; (field = take_field(&message)).number;) {
		if (field.number == FILE_PATH)
			*path = field.bytes;
		else if (field.number == FILE_TYPE)
			file->type = field.value;
		else if (field.number == FILE_FIRST_ADDRESS)
			file->first_address = field.value;
		else if (field.number == FILE_ELF)
			file->first_offset = take_field(&field.bytes).value;
		else if (field.number == FILE_SYMBOL &&
			 !read_symbol_message(own, field.bytes, file))
			return false;
	}
	return true;
}

static uint64_t path_key(struct cursor path)
{
	return hash_bytes(0, cursor_left(&path) ? path.at : (const uint8_t *)"",
			  cursor_left(&path));
}

int own_symbols_read(struct own_symbols *own, struct cursor feature, bool is_protobuf,
		     struct unspool_error *error)
{
	while (cursor_left(&feature)) {
		struct cursor entry = cursor_split(&feature, cursor_u32(&feature)), path = {0};

		TRY_ALLOC(vector_push(&own->files, (struct own_file){.first_offset = UNKNOWN_OFFSET,
								     .hash = path_key(entry)}),
			  error);

		struct own_file *file = &own->files.items[own->files.count - 1];

		if (!(is_protobuf ? read_message : read_plain)(own, entry, file, &path) ||
		    !table_put_number(&own->by_path, path_key(path), own->files.count))
			return fail_memory(error);
		vector_sort(&file->symbols, compare_leading_u64);
		if (file->type == TYPE_KERNEL && file->symbols.count)
			own->kernel = own->files.count;
	}
	return 0;
}

const struct own_file *own_symbols_file(const struct own_symbols *own, const char *path)
{
	uint64_t number =
		table_get_number(&own->by_path, path_key(cursor_over(path, strlen(path))));
	const struct own_file *file = number ? &own->files.items[number - 1] : NULL;

	return file && file->type >= TYPE_ELF && file->symbols.count ? file : NULL;
}

const struct kernel_symbol *own_symbols_in_kernel(const struct own_symbols *own, uint64_t address)
{
	if (!own->kernel)
		return NULL;

	const struct kernel_symbol *symbol =
		vector_floor(&own->files.items[own->kernel - 1].symbols, address);

	return symbol && address < symbol->end ? symbol : NULL;
}

/* As simpleperf works it out. */
static uint64_t address_of_map(const struct own_file *file, const struct unspool_map *map)
{
	if (file->type != TYPE_ELF)
		return file->type == TYPE_SYMBOL_MAP ? map->start : map->offset;
	return file->first_address +
	       (file->first_offset == UNKNOWN_OFFSET ? 0 : map->offset - file->first_offset);
}

int own_file_compose(const struct own_file *file, const struct unspool_map *map,
		     struct blob *content, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer symbols = {0}, names = {0}, out = {0};

	buffer_add_string(&names, "");
	elf_add(&symbols, 8, ELF_T_SYM, &(GElf_Sym){0});
	vector_for_each (symbol, &file->symbols) {
		elf_add(&symbols, 8, ELF_T_SYM,
			&(GElf_Sym){(uint32_t)names.size, GELF_ST_INFO(STB_LOCAL, STT_FUNC),
				    .st_shndx = 1, .st_value = symbol->start,
				    .st_size = symbol->end - symbol->start});
		buffer_add_string(&names, symbol->name);
	}
	if (symbols.failed || names.failed)
		return fail_memory(error);
	TRY(elf_compose_names(cursor_over(symbols.data, symbols.size),
			      cursor_over(names.data, names.size),
			      address_of_map(file, map) - map->offset, &out, error));
	return blob_copy(content, cursor_over(out.data, out.size), error);
}

void own_symbols_free(struct own_symbols *own)
{
	vector_for_each (file, &own->files)
		free(file->symbols.items);
	free(own->files.items);
	table_free(&own->by_path);
	strings_free(&own->strings);
}
