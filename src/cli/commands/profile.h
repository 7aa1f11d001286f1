/* The profile that `ferrule bench` prints. */
#ifndef FRL_CLI_COMMANDS_PROFILE_H
#define FRL_CLI_COMMANDS_PROFILE_H

#include "cli/session.h"

/* Runs the model `runs` times, and prints the mean times: as tables, or as more members of a
 * JSON object. It also writes any trace. */
int print_profile(struct session *session, const struct arguments *arguments, int64_t runs);

#endif
