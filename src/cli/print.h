/* Printing, and failing with a message. The command's functions return an exit status. */
#ifndef FRL_CLI_PRINT_H
#define FRL_CLI_PRINT_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "extension/extension.h"

enum {
    EXIT_USAGE = 2,
    MOST_RANKS = 128
};

/* Returns the exit status of `call` if that is a failure. */
#define TRY(call)                  \
    do {                           \
        int exit_status_ = (call); \
        if (exit_status_ != 0)     \
            return exit_status_;   \
    } while (0)

/* The same for a call into the library, whose message it prints. */
#define TRY_FRL(call) TRY((call) == FRL_OK ? 0 : fail("%s", frl_last_error()))

static inline void free_block(void *address)
{
    free(*(void **)address);
}

/* A pointer that is freed when it leaves scope. */
#define FREED __attribute__((cleanup(free_block)))

/* Each prints one line on stderr. `fail` returns 1, and `misuse` EXIT_USAGE. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define fail(...) (notice(__VA_ARGS__), 1)
#define misuse(...) (notice(__VA_ARGS__), EXIT_USAGE)

/* Prints text from a file or a user, so that it cannot drive a terminal, padded to `width`. */
void print_name(const char *name, int width);

void write_json_text(FILE *stream, const char *text, size_t length);

/* Prints `before`, and then the quoted string. */
void print_json_field(const char *before, const char *text);

/* Whole numbers in full, and others with a float's nine digits. */
void write_json_number(FILE *stream, double number);

/* As [1,3,224,224], which is JSON too. */
void print_shape(const int64_t *shape, size_t rank);

#endif
