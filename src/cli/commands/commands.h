/* The commands. Each returns its exit status. */
#ifndef FRL_CLI_COMMANDS_COMMANDS_H
#define FRL_CLI_COMMANDS_COMMANDS_H

#include "cli/arguments.h"

/* ---- codecs.c ---- */

void print_codecs(bool json);

int command_run(const struct arguments *arguments);
int command_inspect(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
int command_bench(const struct arguments *arguments);
int command_batch(const struct arguments *arguments);
int command_video(const struct arguments *arguments);
int command_serve(const struct arguments *arguments);
int command_devices(const struct arguments *arguments);

#endif
