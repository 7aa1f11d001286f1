/* The options of all commands, and the parsers of their values. */
#ifndef FRL_CLI_OPTIONS_H
#define FRL_CLI_OPTIONS_H

#include <string.h>

#include "cli/arguments.h"

enum {
    MOST_OPTIONS = 128,
    MANY = 10000000,
    LARGEST_SIDE = 1 << 15
};

struct option_row;
typedef int option_parser(const struct option_row *row, const char *text, void *field);

/* A key is the option's name; or that, a colon and a mark, where commands differ in its help. */
struct option_row {
    const char *key;
    const char *value; /* NULL for a switch. For a choice, its words */
    option_parser *parse;
    size_t field;
    const char *help;
    int64_t most;
    char letter;
};

/* It ends with a row of zeros. */
extern const struct option_row option_rows[];

option_parser take_text, take_word, take_switch, take_count, take_seconds, take_timeout, take_size,
    take_choice, take_fraction, take_channels;

static inline int name_length(const struct option_row *row)
{
    return (int)strcspn(row->key, ":");
}

/* The place of `word` among those of `list`, or -1. */
int find_word(const char *list, char separator, const char *word);

#endif
