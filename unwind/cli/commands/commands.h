/* The commands of unspool. */
#ifndef UNWIND_CLI_COMMANDS_COMMANDS_H
#define UNWIND_CLI_COMMANDS_COMMANDS_H

/* Each takes its own name as argv[0], and returns the exit status. */
int command_unwind(int argc, char **argv);
int command_top(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_crashes(int argc, char **argv);
int command_info(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_pack(int argc, char **argv);
int command_trim(int argc, char **argv);
int command_check(int argc, char **argv);
int command_batch(int argc, char **argv);
int command_merge(int argc, char **argv);
int command_crosscheck(int argc, char **argv);

#endif
