#include "formats/kernel_symbols.h"

static size_t count_up_to(const struct kernel_symbols *symbols, uint64_t address)
{
	return count_at_most(symbols->sorted.items, symbols->sorted.count,
			     sizeof(struct known_symbol), address);
}

bool kernel_symbols_add(struct kernel_symbols *symbols, const struct kernel_symbol *symbol)
{
	struct known_symbol known = {.symbol = *symbol};
	size_t index = count_up_to(symbols, symbol->start), count = symbols->sorted.count;

	known.symbol.name = strings_intern(&symbols->strings, symbol->name);
	known.symbol.module = strings_intern(&symbols->strings, symbol->module);
	if (!known.symbol.name || !known.symbol.module ||
	    !vector_reserve(&symbols->sorted, count + 1))
		return false;

	struct known_symbol *items = symbols->sorted.items;

	if (index && items[index - 1].symbol.start == symbol->start) {
		items[index - 1] = known;
		return true;
	}
	memmove(items + index + 1, items + index, (count - index) * sizeof(*items));
	items[index] = known;
	symbols->sorted.count++;
	return true;
}

struct known_symbol *kernel_symbols_find(const struct kernel_symbols *symbols,
					 struct unspool_words chain, size_t index)
{
	uint64_t address = chain_lookup_address(chain, index);
	size_t count = count_up_to(symbols, address);

	return count && address < symbols->sorted.items[count - 1].symbol.end
		       ? &symbols->sorted.items[count - 1]
		       : NULL;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	free(symbols->sorted.items);
	strings_free(&symbols->strings);
}
