/* The arguments and options that every command takes. */
#ifndef UNWIND_CLI_OPTIONS_INPUT_OPTIONS_H
#define UNWIND_CLI_OPTIONS_INPUT_OPTIONS_H

#include "unwind/cli/files/inputs.h"
#include "unwind/cli/options/values.h"

/*
 * A command's argp children, which take the arguments and the options of every command. Its parser
 * calls inputs_attach at ARGP_KEY_INIT.
 */
extern const struct argp_child inputs_children[];
void inputs_attach(struct argp_state *state, struct inputs *inputs, size_t wanted);

/* The same two for a command that shows frames, and so takes the options of views too. */
extern const struct argp_child viewed_inputs_children[];
void viewed_inputs_attach(struct argp_state *state, struct inputs *inputs, size_t wanted);

#endif
