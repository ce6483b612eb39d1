/* The triggers that the options name. */
#ifndef CAPTURE_TRIGGERS_LIST_H
#define CAPTURE_TRIGGERS_LIST_H

#include "capture/triggers/trigger.h"

/* Resolves each -e, or the default. Free the list after a failure too. */
int triggers_parse(trigger_list *triggers, const struct options *options,
		   struct unspool_error *error);
/* The first of a kind, or NULL. */
const struct trigger *triggers_find(const trigger_list *triggers, enum trigger_kind kind);

bool triggers_are_timed(const trigger_list *triggers);

void triggers_free(trigger_list *triggers);

/* Appends their caveats to a notice, as far as there is room. */
void triggers_add_caveats(const trigger_list *triggers, char *notice, size_t size);

#endif
