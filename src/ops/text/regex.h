/* Regular expressions in RE2's syntax, over UTF-8, without Unicode's classes. A search follows all
 * ways through the pattern at once, so no pattern makes it take more than linear time. The C
 * library's has another syntax, follows the locale, backtracks and uses its own allocator. */
#ifndef FRL_OPS_TEXT_REGEX_H
#define FRL_OPS_TEXT_REGEX_H

#include <ferrule/tensor.h>

#include "base/containers/region.h"

enum {
    ASCII_COUNT = 128,
    LAST_CHARACTER = 0x10FFFF
};

struct character_range {
    uint32_t first, last;
};

struct character_set {
    LIST(struct character_range) ranges;
    bool is_negated, ignores_case;
    bool has_ascii[ASCII_COUNT]; /* the answers for those, ready */
};

enum regex_code {
    REGEX_TAKE, /* a character of `set` */
    REGEX_FORK, /* both to the next instruction and by `jump` */
    REGEX_JUMP,
    REGEX_MATCH,
    /* These go on only at such a place. */
    REGEX_TEXT_START,
    REGEX_TEXT_END,
    REGEX_LINE_START,
    REGEX_LINE_END,
    REGEX_WORD_EDGE,
    REGEX_NO_WORD_EDGE
};

struct regex_instruction {
    enum regex_code code;
    int32_t jump; /* relative, so that a part can be moved and repeated */
    const struct character_set *set;
};

struct regex {
    LIST(struct regex_instruction) program;
};

/* FRL_BAD_MODEL for bad syntax. */
frl_status regex_compile(frl_string pattern, struct region *region, struct regex *out);

/* Without the help of `has_ascii`. */
bool character_set_has(const struct character_set *set, uint32_t character);

/* One thread's memory for searches. */
struct regex_matcher;

frl_status regex_start(const struct regex *regex, struct region *region,
                       struct regex_matcher **out);

/* The longest of the matches that start first, at or after byte `from`. */
bool regex_search(struct regex_matcher *matcher, frl_string text, size_t from, frl_string *out);

#endif
