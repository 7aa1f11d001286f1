/* Parsing Einsum's equation, and fitting it to shapes. */
#include "ops/reduce/equation.h"

#include <string.h>

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

static frl_status add_letter(struct term *term, int label)
{
    FRL_CHECK(term->letters.count < MAX_RANK, FRL_UNSUPPORTED,
              "a term has more letters than the highest rank, %d", MAX_RANK);
    term->letters.items[term->letters.count++] = (uint8_t)label;
    return FRL_OK;
}

/* Stops at the first character that cannot continue the term. */
static frl_status parse_term(const char **cursor, struct term *term)
{
    *term = (struct term){.ellipsis = -1};
    for (; **cursor; ++*cursor) {
        const char *letter = strchr(letters, **cursor);

        if (letter) {
            FRL_TRY(add_letter(term, FIRST_LETTER_LABEL + (int)(letter - letters)));
        } else if (term->ellipsis < 0 && strncmp(*cursor, "...", 3) == 0) {
            term->ellipsis = term->letters.count;
            *cursor += 2;
        } else if (**cursor != ' ') {
            break;
        }
    }
    return FRL_OK;
}

static frl_status parse_output(const char **cursor, uint64_t seen, uint64_t repeated,
                               struct term *output)
{
    if (strncmp(*cursor, "->", 2) != 0) {
        *output = (struct term){.ellipsis = 0};
        for (int label = FIRST_LETTER_LABEL; label < LABEL_COUNT; label++) {
            if (seen & ~repeated & LABEL_BIT(label))
                FRL_TRY(add_letter(output, label));
        }
        return FRL_OK;
    }
    *cursor += 2;
    FRL_TRY(parse_term(cursor, output));
    for (int i = 0; i < output->letters.count; i++) {
        int label = output->letters.items[i];

        FRL_CHECK(seen & LABEL_BIT(label), FRL_BAD_MODEL,
                  "the output's '%c' is in no input, or is repeated",
                  letters[label - FIRST_LETTER_LABEL]);
        seen &= ~LABEL_BIT(label);
    }
    return FRL_OK;
}

static frl_status parse_text(const char *cursor, size_t input_count, struct equation *equation)
{
    uint64_t seen = 0, repeated = 0;

    for (size_t index = 0; index < input_count; index++) {
        struct term *term = &equation->inputs[index];

        FRL_TRY(parse_term(&cursor, term));
        for (int i = 0; i < term->letters.count; i++) {
            repeated |= seen & LABEL_BIT(term->letters.items[i]);
            seen |= LABEL_BIT(term->letters.items[i]);
        }
        FRL_CHECK((*cursor == ',') == (index + 1 < input_count), FRL_BAD_MODEL,
                  "it needs one well-formed term for each of the %zu inputs", input_count);
        cursor += *cursor == ',';
    }
    FRL_TRY(parse_output(&cursor, seen, repeated, &equation->output));
    FRL_CHECK(*cursor == '\0', FRL_BAD_MODEL, "\"%.8s\" is out of place", cursor);
    return FRL_OK;
}

frl_status equation_parse(const struct node *node, struct region *region, void *params)
{
    struct equation *equation = params;
    const char *text = "";

    FRL_TRY(attribute_require(node, "equation"));
    FRL_TRY(attribute_string(node, "equation", &text));
    FRL_TRY(REGION_NEW(region, equation->inputs, node->input_count));
    FRL_TRY(parse_text(text, node->input_count, equation), "the equation \"%.100s\"", text);
    return FRL_OK;
}

struct term_text term_format(const struct term *term)
{
    struct term_text result = {""};
    char *end = result.text;

    for (int i = 0; i <= term->letters.count; i++) {
        if (i == term->ellipsis)
            end = stpcpy(end, "...");
        if (i < term->letters.count)
            *end++ = letters[term->letters.items[i] - FIRST_LETTER_LABEL];
    }
    return result;
}

struct labels term_labels(const struct term *term, int rank)
{
    struct labels labels = {.count = rank};
    int covered = rank - term->letters.count;

    for (int axis = 0; axis < rank; axis++) {
        if (axis < term->ellipsis)
            labels.items[axis] = term->letters.items[axis];
        else if (axis < term->ellipsis + covered)
            labels.items[axis] = (uint8_t)(FIRST_LETTER_LABEL - covered + axis - term->ellipsis);
        else
            labels.items[axis] = term->letters.items[axis - covered];
    }
    return labels;
}

/* Axes of size 1 broadcast between inputs, but not along a diagonal of one input. */
static frl_status fit_input(const struct term *term, const struct shape *shape,
                            struct label_sizes *sizes)
{
    OP_CHECK(term->ellipsis < 0 ? shape->rank == term->letters.count
                                : shape->rank >= term->letters.count,
             "its term has %d letters", term->letters.count);
    struct labels labels = term_labels(term, shape->rank);

    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t *size = &sizes->of[labels.items[axis]];
        int64_t dim = shape->dims[axis];

        for (int other = 0; other < axis; other++) {
            OP_CHECK(labels.items[other] != labels.items[axis] || shape->dims[other] == dim,
                     "axes %d and %d have one letter but differ in size", other, axis);
        }
        OP_CHECK(dim == *size || dim == 1 || *size == 1,
                 "axis %d must have size %" PRId64 ", as in an earlier input", axis, *size);
        *size = dim == 1 ? *size : dim;
    }
    return FRL_OK;
}

frl_status equation_resolve(const struct op_call *call, struct label_sizes *out)
{
    const struct equation *equation = call->params;
    int64_t covered = 0;

    *out = (struct label_sizes){.of = {[0 ... LABEL_COUNT - 1] = 1}};
    for (size_t i = 0; i < call->input_count; i++) {
        const struct shape *shape = &call->inputs[i].shape;

        FRL_TRY(fit_input(&equation->inputs[i], shape, out), "input %zu, %s", i,
                shape_format(shape).text);
        covered = max64(covered, shape->rank - equation->inputs[i].letters.count);
    }
    int rank = equation->output.letters.count + (equation->output.ellipsis < 0 ? 0 : (int)covered);

    FRL_CHECK(rank <= MAX_RANK, FRL_UNSUPPORTED, "rank %d is above the limit of %d", rank,
              MAX_RANK);
    out->output = term_labels(&equation->output, rank);
    return FRL_OK;
}
