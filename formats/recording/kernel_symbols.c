#include "formats/recording/kernel_symbols.h"

bool kernel_symbols_add(struct kernel_symbols *symbols, const struct kernel_symbol *symbol)
{
	struct known_symbol known = {.symbol = *symbol};
	size_t index = vector_rank(&symbols->sorted, symbol->start), count = symbols->sorted.count;

	if (symbol->end <= symbol->start)
		return true;
	known.symbol.name = strings_intern(&symbols->strings, symbol->name);
	known.symbol.module = strings_intern(&symbols->strings, symbol->module);
	if (!known.symbol.name || !known.symbol.module ||
	    !vector_reserve(&symbols->sorted, count + 1))
		return false;

	struct known_symbol *items = symbols->sorted.items;

	size_t first = index - (index && items[index - 1].symbol.end > symbol->start);
	size_t last = vector_rank(&symbols->sorted, symbol->end - 1);

	memmove(items + first + 1, items + last, (count - last) * sizeof(*items));
	items[first] = known;
	symbols->sorted.count = count - (last - first) + 1;
	return true;
}

struct known_symbol *kernel_symbols_find(const struct kernel_symbols *symbols,
					 struct unspool_words chain, size_t index)
{
	uint64_t address = chain_lookup_address(chain, index);
	struct known_symbol *known = vector_floor(&symbols->sorted, address);

	return known && address < known->symbol.end ? known : NULL;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	free(symbols->sorted.items);
	strings_free(&symbols->strings);
}

bool kallsyms_next(char **text, struct kallsyms_line *line)
{
	char *at = *text, *end = strchrnul(at, '\n');
	uint64_t address = 0;

	if (!*at)
		return false;
	*text = end + (*end != 0);
	*end = 0;
	/* With a quarter of a million lines, strtoull would be a noticeable part of a whole run. */
	for (; *at > ' '; at++)
		address = address << 4 | ((*at + (*at >> 6) * 9) & 0xf);
	*line = (struct kallsyms_line){address, end, end, false};
	if (end - at <= 3)
		return true;
	line->is_code = (at[1] | 0x20) == 't' || (at[1] | 0x20) == 'w';
	line->name = at + 3;

	char *tab = end[-1] == ']' ? strstr(at + 3, "\t[") : NULL;

	if (tab) {
		*tab = end[-1] = 0;
		line->module = tab + 2;
	}
	return true;
}
