/* From the text of a regular expression to its instructions. */
#include <string.h>

#include "base/arithmetic.h"
#include "base/text.h"
#include "ops/text/regex.h"

enum {
    MOST_INSTRUCTIONS = 1 << 16,
    MOST_NESTING = 100,
    MOST_REPEATS = 1000,
    UNBOUNDED = -1
};

/* In the order of their letters, "imsU". The last is about greed, which the longest match lacks. */
enum {
    IGNORES_CASE = 1,
    BY_LINES = 2,
    DOT_TAKES_NEWLINE = 4
};

struct compiler {
    const char *next, *end;
    struct region *region;
    struct regex *regex;
    unsigned flags;
    int depth;
};

/* Ascending ranges, as pairs of characters. */
static const struct named_class {
    const char *name;
    const char *pairs;
} named_classes[] = {
    {"d", "09"},
    {"s", "\t\n\f\r  "},
    {"w", "09AZ__az"},
    {"alnum:]", "09AZaz"},
    {"alpha:]", "AZaz"},
    {"ascii:]", "\0\x7f"},
    {"blank:]", "\t\t  "},
    {"cntrl:]", "\0\x1f\x7f\x7f"},
    {"digit:]", "09"},
    {"graph:]", "!~"},
    {"lower:]", "az"},
    {"print:]", " ~"},
    {"punct:]", "!/:@[`{~"},
    {"space:]", "\t\r  "},
    {"upper:]", "AZ"},
    {"word:]", "09AZ__az"},
    {"xdigit:]", "09AFaf"},
};

enum {
    ESCAPED_CLASSES = 3
};

#define SYNTAX_CHECK(condition, ...) FRL_CHECK(condition, FRL_BAD_MODEL, __VA_ARGS__)

/* 0 past the end. */
static char peek(const struct compiler *c, ptrdiff_t ahead)
{
    return (char)(c->end - c->next > ahead ? c->next[ahead] : 0);
}

static bool take(struct compiler *c, const char *text)
{
    const size_t length = strlen(text);
    const bool is_there =
        (size_t)(c->end - c->next) >= length && memcmp(c->next, text, length) == 0;

    c->next += is_there ? length : 0;
    return is_there;
}

/* The position of the next character among `choices`, if it is taken; or else -1. */
static int take_among(struct compiler *c, const char *choices)
{
    const char *found = peek(c, 0) ? strchr(choices, peek(c, 0)) : NULL;

    c->next += found != NULL;
    return found ? (int)(found - choices) : -1;
}

/* -1 without a digit. */
static int64_t take_number(struct compiler *c, int base, int most_digits)
{
    const char *digits = base == 8    ? "01234567"
                         : base == 10 ? "0123456789"
                                      : "0123456789abcdefABCDEF";
    int64_t number = -1;

    for (int digit; most_digits-- > 0 && (digit = take_among(c, digits)) >= 0;)
        number = max64(number, 0) * base + (digit < 16 ? digit : digit - 6);
    return number;
}

/* ---- Characters and their sets ---- */

static frl_status take_plain(struct compiler *c, uint32_t *out)
{
    SYNTAX_CHECK(c->next < c->end, "it ends too soon");
    const size_t length = utf8_decode(c->next, (size_t)(c->end - c->next), out);

    SYNTAX_CHECK(length, "it is not UTF-8");
    c->next += length;
    return FRL_OK;
}

static frl_status take_character(struct compiler *c, uint32_t *out)
{
    if (!take(c, "\\"))
        return take_plain(c, out);
    const char first = peek(c, 0), lower = (char)(first | 0x20);
    const int control = take_among(c, "atnvfr");
    int64_t number = control >= 0 ? "\a\t\n\v\f\r"[control] : -1;

    FRL_CHECK(lower != 'p' && first != 'C', FRL_UNSUPPORTED,
              "\\%c is not supported. List the characters in brackets", first);
    if ((lower < 'a' || lower > 'z') && (first < '0' || first > '9'))
        return take_plain(c, out);
    if (control < 0 && take(c, "x{")) {
        number = take_number(c, 16, 8);
        number = take(c, "}") ? number : -1;
    } else if (control < 0 && take(c, "x")) {
        number = take_number(c, 16, 2);
    } else if (control < 0 && (first == '0' || (peek(c, 1) >= '0' && peek(c, 1) <= '7'))) {
        number = take_number(c, 8, 3);
    }
    SYNTAX_CHECK(number >= 0 && number <= LAST_CHARACTER, "\\%c is no valid escape", first);
    *out = (uint32_t)number;
    return FRL_OK;
}

static frl_status add_range(struct compiler *c, struct character_set *set, uint32_t first,
                            uint32_t last)
{
    return LIST_PUSH(c->region, set->ranges, (struct character_range){first, last});
}

static frl_status add_class(struct compiler *c, struct character_set *set, const char *pairs,
                            bool is_negated)
{
    uint32_t gap = 0;

    for (; pairs[0] || (gap == 0 && pairs[1]); gap = (uint32_t)pairs[1] + 1, pairs += 2) {
        if (!is_negated)
            FRL_TRY(add_range(c, set, (uint32_t)pairs[0], (uint32_t)pairs[1]));
        else if (pairs[0])
            FRL_TRY(add_range(c, set, gap, (uint32_t)pairs[0] - 1));
    }
    return is_negated ? add_range(c, set, gap, LAST_CHARACTER) : FRL_OK;
}

/* A character or an escaped class; in brackets, also a range or a named class. */
static frl_status take_member(struct compiler *c, struct character_set *set, bool in_brackets)
{
    uint32_t first = 0, last = 0;

    for (size_t i = 0; peek(c, 0) == '\\' && i < ESCAPED_CLASSES; i++) {
        if ((peek(c, 1) | 0x20) != *named_classes[i].name)
            continue;
        c->next += 2;
        return add_class(c, set, named_classes[i].pairs, c->next[-1] != *named_classes[i].name);
    }
    if (in_brackets &&
        memmem(c->next, (size_t)min64(c->end - c->next, sizeof "[:^xdigit:]"), ":]", 2) &&
        take(c, "[:")) {
        const bool is_negated = take(c, "^");

        for (size_t i = ESCAPED_CLASSES; i < COUNT_OF(named_classes); i++) {
            if (take(c, named_classes[i].name))
                return add_class(c, set, named_classes[i].pairs, is_negated);
        }
        return FRL_FAIL(FRL_BAD_MODEL, "it names an unknown class");
    }
    FRL_TRY(take_character(c, &first));
    last = first;
    if (in_brackets && peek(c, 1) != ']' && take(c, "-"))
        FRL_TRY(take_character(c, &last));
    SYNTAX_CHECK(first <= last, "a range runs backwards");
    return add_range(c, set, first, last);
}

/* ---- Instructions ---- */

static int32_t here(const struct compiler *c)
{
    return (int32_t)c->regex->program.count;
}

static frl_status emit(struct compiler *c, struct regex_instruction instruction)
{
    FRL_CHECK(here(c) < MOST_INSTRUCTIONS, FRL_UNSUPPORTED, "it takes more than %d instructions",
              MOST_INSTRUCTIONS);
    return LIST_PUSH(c->region, c->regex->program, instruction);
}

/* Before the instructions from `start` on, a fork to `beyond` instructions past their end. */
static frl_status insert_fork(struct compiler *c, int32_t start, int32_t beyond)
{
    FRL_TRY(emit(c, (struct regex_instruction){REGEX_FORK}));
    struct regex_instruction *place = c->regex->program.items + start;

    memmove(place + 1, place, (size_t)(here(c) - 1 - start) * sizeof *place);
    *place = (struct regex_instruction){REGEX_FORK, here(c) - start + beyond};
    return FRL_OK;
}

static frl_status compile_set(struct compiler *c, bool is_quoted)
{
    struct character_set *set = NULL;
    uint32_t character = '\n';

    FRL_TRY(REGION_NEW(c->region, set, 1));
    set->ignores_case = c->flags & IGNORES_CASE;
    if (is_quoted) {
        FRL_TRY(take_plain(c, &character));
        FRL_TRY(add_range(c, set, character, character));
    } else if (take(c, ".")) {
        set->is_negated = true;
        if (!(c->flags & DOT_TAKES_NEWLINE))
            FRL_TRY(add_range(c, set, '\n', '\n'));
    } else if (take(c, "[")) {
        set->is_negated = take(c, "^");
        do
            FRL_TRY(take_member(c, set, true));
        while (!take(c, "]"));
    } else {
        FRL_TRY(take_member(c, set, false));
    }
    for (character = 0; character < ASCII_COUNT; character++)
        set->has_ascii[character] = character_set_has(set, character);
    return emit(c, (struct regex_instruction){REGEX_TAKE, .set = set});
}

struct repeat {
    int64_t least, most;
};

/* A brace that begins no count is a character. */
static bool take_repeat(struct compiler *c, struct repeat *out)
{
    static const struct repeat signs[] = {{0, UNBOUNDED}, {1, UNBOUNDED}, {0, 1}};
    const char *start = c->next;
    const int sign = take_among(c, "*+?{");

    if (sign >= 0 && sign < (int)COUNT_OF(signs)) {
        *out = signs[sign];
        return true;
    }
    out->least = sign < 0 ? -1 : take_number(c, 10, 9);
    out->most = out->least >= 0 && take(c, ",") ? take_number(c, 10, 9) : out->least;
    if (out->least < 0 || !take(c, "}"))
        c->next = start;
    return c->next != start;
}

/* Of the instructions from `start` on. */
static frl_status compile_repeat(struct compiler *c, int32_t start, struct repeat repeat)
{
    const int32_t length = here(c) - start;
    const int64_t copies = repeat.most == UNBOUNDED ? max64(repeat.least, 1) : repeat.most;

    SYNTAX_CHECK(copies <= MOST_REPEATS && repeat.least <= copies,
                 "a count is above %d, or runs backwards", MOST_REPEATS);
    if (copies == 0)
        c->regex->program.count = (size_t)start;
    for (int64_t copy = 1; copy < copies && length > 0; copy++) {
        if (copy >= repeat.least)
            FRL_TRY(emit(c, (struct regex_instruction){REGEX_FORK,
                                                       (int32_t)(copies - copy) * (length + 1)}));
        for (int32_t i = 0; i < length; i++)
            FRL_TRY(emit(c, c->regex->program.items[start + i]));
    }
    if (repeat.most == UNBOUNDED)
        FRL_TRY(emit(c, (struct regex_instruction){REGEX_FORK, -length}));
    return repeat.least == 0 ? insert_fork(c, start, 0) : FRL_OK;
}

static frl_status compile_choices(struct compiler *c);

static void take_flags(struct compiler *c)
{
    for (int flag; (flag = take_among(c, "imsU")) >= 0;)
        c->flags |= 1U << flag;
    for (int flag, clears = take(c, "-"); clears && (flag = take_among(c, "imsU")) >= 0;)
        c->flags &= ~(1U << flag);
}

/* Flags by themselves last to the end of the group around them. */
static frl_status compile_group(struct compiler *c)
{
    const unsigned outer_flags = c->flags;

    if (take(c, "?P<") || (peek(c, 2) != '=' && peek(c, 2) != '!' && take(c, "?<"))) {
        const char *closing = memchr(c->next, '>', (size_t)(c->end - c->next));

        SYNTAX_CHECK(closing, "a group's name has no end");
        c->next = closing + 1;
    } else if (take(c, "?")) {
        take_flags(c);
        if (take(c, ")"))
            return FRL_OK;
        SYNTAX_CHECK(take(c, ":"),
                     "after \"(?\", only a name or the flags i, m, s and U may follow");
    }
    FRL_CHECK(++c->depth <= MOST_NESTING, FRL_UNSUPPORTED, "its groups nest more than %d deep",
              MOST_NESTING);
    FRL_TRY(compile_choices(c));
    SYNTAX_CHECK(take(c, ")"), "a group has no end");
    c->depth--;
    c->flags = outer_flags;
    return FRL_OK;
}

/* Sets `*start` to where the part begins that a repeat would apply to. */
static frl_status compile_atom(struct compiler *c, int32_t *start)
{
    const bool by_lines = c->flags & BY_LINES;
    const struct {
        const char *text;
        enum regex_code code;
    } places[] = {{"^", by_lines ? REGEX_LINE_START : REGEX_TEXT_START},
                  {"$", by_lines ? REGEX_LINE_END : REGEX_TEXT_END},
                  {"\\A", REGEX_TEXT_START},
                  {"\\z", REGEX_TEXT_END},
                  {"\\b", REGEX_WORD_EDGE},
                  {"\\B", REGEX_NO_WORD_EDGE}};

    *start = here(c);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (take(c, places[i].text))
            return emit(c, (struct regex_instruction){places[i].code});
    }
    if (!take(c, "\\Q"))
        return take(c, "(") ? compile_group(c) : compile_set(c, false);
    while (c->next < c->end && !take(c, "\\E")) {
        *start = here(c);
        FRL_TRY(compile_set(c, true));
    }
    return FRL_OK;
}

static frl_status compile_series(struct compiler *c)
{
    while (c->next < c->end && *c->next != '|' && *c->next != ')') {
        struct repeat repeat;
        int32_t start = 0;

        SYNTAX_CHECK(!take_repeat(c, &repeat), "a repeat has nothing to repeat");
        FRL_TRY(compile_atom(c, &start));
        if (!take_repeat(c, &repeat))
            continue;
        take(c, "?");
        FRL_TRY(compile_repeat(c, start, repeat));
    }
    return FRL_OK;
}

/* Until the end is known, each jump to it holds the position of the one before. */
static frl_status compile_choices(struct compiler *c)
{
    int32_t start = here(c), last_jump = -1;

    FRL_TRY(compile_series(c));
    while (take(c, "|")) {
        FRL_TRY(insert_fork(c, start, 1));
        FRL_TRY(emit(c, (struct regex_instruction){REGEX_JUMP, last_jump}));
        start = here(c);
        last_jump = start - 1;
        FRL_TRY(compile_series(c));
    }
    for (int32_t at = last_jump; at >= 0; at = last_jump) {
        last_jump = c->regex->program.items[at].jump;
        c->regex->program.items[at].jump = here(c) - at;
    }
    return FRL_OK;
}

static frl_status compile_pattern(struct compiler *c)
{
    FRL_CHECK(c->end - c->next <= MOST_INSTRUCTIONS, FRL_UNSUPPORTED, "it is longer than %d bytes",
              MOST_INSTRUCTIONS);
    FRL_TRY(compile_choices(c));
    SYNTAX_CHECK(c->next == c->end, "a group has no beginning");
    return emit(c, (struct regex_instruction){REGEX_MATCH});
}

frl_status regex_compile(frl_string pattern, struct region *region, struct regex *out)
{
    struct compiler compiler = {pattern.data, pattern.data + pattern.length, region, out};

    FRL_TRY(compile_pattern(&compiler), "the pattern \"%.*s\"",
            (int)min64((int64_t)pattern.length, 200), pattern.data);
    return FRL_OK;
}
