/* Reading the small text files that stand for the vendor's compiler. */
#ifndef FRL_COMPAT_ACL_COMPILER_WORDS_H
#define FRL_COMPAT_ACL_COMPILER_WORDS_H

#include "compat/acl/base/errors.h"

enum {
    LONGEST_TEXT = 1 << 16
};

struct words {
    const char *name; /* of the file, for messages */
    const char *next;
    const char *separators; /* that count as spaces */
    int line;               /* of the latest word */
    char *spare;            /* zeros, with room for all the words that are left */
};

/* Up to LONGEST_TEXT + 1 bytes, terminated. A pipe is refused. */
frl_status text_read(struct region *region, const char *path, char **out, size_t *length);

/* It refuses a text that is too long or has a zero byte, and passes over a byte order mark. */
frl_status words_start(struct region *region, const char *name, const char *text, size_t length,
                       const char *separators, struct words *out);

/* As a shell splits them: with quotes, comments from # and lines that \ continues. The word
 * lasts as long as the region, and is NULL at the end. */
frl_status words_next(struct words *words, const char **out);

#define WORDS_CHECK(words, condition, format, ...)                                            \
    FRL_CHECK(condition, FRL_BAD_MODEL, "%s, line %d: " format, (words)->name, (words)->line, \
              ##__VA_ARGS__)

#endif
