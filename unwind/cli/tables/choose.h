/* Finding what a person means by a name. */
#ifndef UNWIND_CLI_TABLES_CHOOSE_H
#define UNWIND_CLI_TABLES_CHOOSE_H

#include "unwind/analysis/tally.h"

/* How many letters must be added, removed or changed to turn one into the other, case aside. */
size_t edit_distance(const char *typed, const char *name);

/*
 * Marks as chosen the rows of exactly that name, or else those of that name before a parameter
 * list, or else those that it matches as a regular expression. With none, the error offers near
 * ones.
 */
int choose_functions(struct tally *tally, const char *name, struct unspool_error *error);

#endif
