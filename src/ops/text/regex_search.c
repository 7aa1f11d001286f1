/* Running a compiled regular expression. */
#include "base/text.h"
#include "ops/text/letter_case.h"
#include "ops/text/regex.h"

/* A way through the pattern that waits at a REGEX_TAKE. */
struct way {
    int32_t instruction;
    size_t start;
};

struct regex_matcher {
    const struct regex_instruction *program;
    struct way *ways, *next_ways; /* in the order of their starts */
    size_t next_count;
    int32_t *stack;
    /* An instruction is visited once for each position, by the way that started first. */
    uint64_t *visited;
    uint64_t visit;
    bool may_start[ASCII_COUNT];
    bool is_run; /* the pattern is one set with a +, as most tokens' are */
    frl_string text;
    size_t best_start, best_end; /* SIZE_MAX before a match */
};

static bool has_in_ranges(const struct character_set *set, uint32_t character)
{
    for (size_t i = 0; i < set->ranges.count; i++) {
        if (character >= set->ranges.items[i].first && character <= set->ranges.items[i].last)
            return true;
    }
    return false;
}

bool character_set_has(const struct character_set *set, uint32_t character)
{
    return set->is_negated !=
           (has_in_ranges(set, character) ||
            (set->ignores_case && (has_in_ranges(set, change_case(character, true)) ||
                                   has_in_ranges(set, change_case(character, false)))));
}

static bool is_word_at(frl_string text, size_t position)
{
    const int character = position < text.length ? text.data[position] : 0,
              lower = character | 0x20;

    return (lower >= 'a' && lower <= 'z') || (character >= '0' && character <= '9') ||
           character == '_';
}

/* With no text, anywhere. */
static bool holds_at(enum regex_code code, frl_string text, size_t position)
{
    if (!text.data)
        return true;
    if (code == REGEX_TEXT_START || code == REGEX_LINE_START)
        return position == 0 || (code == REGEX_LINE_START && text.data[position - 1] == '\n');
    if (code == REGEX_TEXT_END || code == REGEX_LINE_END)
        return position == text.length || (code == REGEX_LINE_END && text.data[position] == '\n');
    return (is_word_at(text, position - 1) != is_word_at(text, position)) ==
           (code == REGEX_WORD_EDGE);
}

/* Adds the ways that lead on from `way` without taking a character. */
static inline void follow(struct regex_matcher *matcher, struct way way, size_t position)
{
    size_t depth = 0;

    for (int32_t at = way.instruction;;) {
        const struct regex_instruction *instruction = &matcher->program[at];
        const bool is_new = matcher->visited[at] != matcher->visit;

        matcher->visited[at] = matcher->visit;
        if (is_new && instruction->code == REGEX_TAKE) {
            matcher->next_ways[matcher->next_count++] = (struct way){at, way.start};
        } else if (is_new && instruction->code == REGEX_MATCH) {
            matcher->best_start = way.start;
            matcher->best_end = position;
        } else if (is_new && (instruction->code < REGEX_MATCH ||
                              holds_at(instruction->code, matcher->text, position))) {
            if (instruction->code == REGEX_FORK)
                matcher->stack[depth++] = at + instruction->jump;
            at += instruction->code == REGEX_JUMP ? instruction->jump : 1;
            continue;
        }
        if (depth == 0)
            return;
        at = matcher->stack[--depth];
    }
}

static void begin_position(struct regex_matcher *matcher)
{
    matcher->visit++;
    matcher->next_count = 0;
}

frl_status regex_start(const struct regex *regex, struct region *region, struct regex_matcher **out)
{
    const size_t count = regex->program.count;

    FRL_TRY(REGION_NEW(region, *out, 1));
    struct regex_matcher *matcher = *out;

    FRL_TRY(REGION_NEW(region, matcher->ways, count));
    FRL_TRY(REGION_NEW(region, matcher->next_ways, count));
    FRL_TRY(REGION_NEW(region, matcher->stack, count));
    FRL_TRY(REGION_NEW(region, matcher->visited, count));
    matcher->program = regex->program.items;
    matcher->is_run = count == 3 && matcher->program[0].code == REGEX_TAKE &&
                      matcher->program[1].code == REGEX_FORK && matcher->program[1].jump == -1;
    matcher->best_start = SIZE_MAX;
    begin_position(matcher);
    follow(matcher, (struct way){0}, 0);
    for (int character = 0; character < ASCII_COUNT; character++)
        matcher->may_start[character] = matcher->best_start != SIZE_MAX;
    for (size_t i = 0; i < matcher->next_count; i++) {
        const struct character_set *set = matcher->program[matcher->next_ways[i].instruction].set;

        for (int character = 0; character < ASCII_COUNT; character++)
            matcher->may_start[character] |= set->has_ascii[character];
    }
    return FRL_OK;
}

/* Returns the next position. A byte that is not UTF-8 is in no set. */
static size_t take_character(struct regex_matcher *matcher, size_t position)
{
    struct way *ways = matcher->next_ways;
    const size_t count = matcher->next_count;
    uint32_t character = (uint8_t)matcher->text.data[position];
    const bool is_ascii = character < ASCII_COUNT;
    const size_t length = is_ascii ? 1
                                   : utf8_decode(matcher->text.data + position,
                                                 matcher->text.length - position, &character);

    matcher->next_ways = matcher->ways;
    matcher->ways = ways;
    begin_position(matcher);
    for (size_t i = 0; length && i < count && ways[i].start <= matcher->best_start; i++) {
        const struct character_set *set = matcher->program[ways[i].instruction].set;

        if (is_ascii ? set->has_ascii[character] : character_set_has(set, character))
            follow(matcher, (struct way){ways[i].instruction + 1, ways[i].start},
                   position + length);
    }
    return position + (length ? length : 1);
}

static size_t skip_to_start(const struct regex_matcher *matcher, size_t position)
{
    const uint8_t *bytes = (const uint8_t *)matcher->text.data;

    while (position < matcher->text.length && bytes[position] < ASCII_COUNT &&
           !matcher->may_start[bytes[position]])
        position++;
    return position;
}

/* Whether ASCII alone shows where the next run starts and ends. */
static bool find_ascii_run(const struct regex_matcher *matcher, size_t from, frl_string *out)
{
    const uint8_t *bytes = (const uint8_t *)matcher->text.data;
    const size_t start = skip_to_start(matcher, from), length = matcher->text.length;
    size_t end = start;

    while (end < length && bytes[end] < ASCII_COUNT && matcher->may_start[bytes[end]])
        end++;
    if (end == start || (end < length && bytes[end] >= ASCII_COUNT))
        return false;
    *out = (frl_string){matcher->text.data + start, end - start};
    return true;
}

bool regex_search(struct regex_matcher *matcher, frl_string text, size_t from, frl_string *out)
{
    matcher->text = text.length ? text : (frl_string){"", 0};
    if (matcher->is_run && find_ascii_run(matcher, from, out))
        return true;
    matcher->best_start = SIZE_MAX;
    matcher->next_count = 0;
    for (size_t position = from; position <= text.length;
         position = take_character(matcher, position)) {
        if (matcher->best_start == SIZE_MAX && matcher->next_count == 0) {
            position = skip_to_start(matcher, position);
            begin_position(matcher);
        }
        if (matcher->best_start == SIZE_MAX)
            follow(matcher, (struct way){0, position}, position);
        if (position == text.length ||
            (matcher->best_start != SIZE_MAX && matcher->next_count == 0))
            break;
    }
    if (matcher->best_start != SIZE_MAX)
        *out = (frl_string){matcher->text.data + matcher->best_start,
                            matcher->best_end - matcher->best_start};
    return matcher->best_start != SIZE_MAX;
}
