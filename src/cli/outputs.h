/* Files for a model's outputs, and summaries of them. */
#ifndef FRL_CLI_OUTPUTS_H
#define FRL_CLI_OUTPUTS_H

#include "cli/session.h"

int make_folders(const char *folder);
bool is_regular_file(const char *path);
bool is_same_file(const char *a, const char *b);

/* The file under -o for an output, or for its item `item` unless that is negative. It is never an
 * input. `path` has room for PATH_MAX. */
int output_path(const struct session *session, const struct arguments *arguments, size_t index,
                int64_t item, char *path);

/* As a line, or as an element of a JSON array. */
void print_output_file(const char *name, const char *path, bool is_first, bool json);

/* ---- summary.c ---- */

/* Map `index` of a tensor of them, as a JSON object. */
int write_json_map(FILE *stream, frl_tensor maps, size_t index);

/* A tensor's type, range and first elements: as lines, or as a JSON object. */
int print_summary(const char *name, frl_tensor tensor, bool json);

#endif
