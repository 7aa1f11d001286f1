/* Extremes of bytes, and their positions. The compiler vectorizes these. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/reduce/bytes.h"

VECTOR_INLINE uint8_t greater(uint8_t a, uint8_t b)
{
    return a > b ? a : b;
}

/* Of each line, the byte that is the greatest after an exclusive-or with `flip`. */
static void find_extremes(uint8_t flip, struct lines lines, const uint8_t *restrict input,
                          uint8_t *restrict extremes)
{
    memset(extremes, 0, (size_t)lines.count);
    for (int64_t line = 0; lines.step == 1 && line < lines.count; line++) {
        uint8_t best = 0;

        for (int64_t i = 0; i < lines.length; i++)
            best = greater(best, input[line * lines.length + i] ^ flip);
        extremes[line] = best;
    }
    for (int64_t i = 0; lines.step > 1 && i < lines.length; i++) {
        for (int64_t line = 0; line < lines.count; line++)
            extremes[line] = greater(extremes[line], input[i * lines.step + line] ^ flip);
    }
    for (int64_t line = 0; line < lines.count; line++)
        extremes[line] ^= flip;
}

static void uint8_totals(enum total_code code, struct lines lines, const void *input, void *totals)
{
    find_extremes(code == TOTAL_MAXIMUM ? 0 : UINT8_MAX, lines, input, totals);
}

static void int8_totals(enum total_code code, struct lines lines, const void *input, void *totals)
{
    find_extremes(code == TOTAL_MAXIMUM ? SIGN_BIT : INT8_MAX, lines, input, totals);
}

/* The row holds `wanted`. */
static int64_t search_row(const uint8_t *row, int64_t length, uint8_t wanted, bool last)
{
    if (!last)
        return (const uint8_t *)memchr(row, wanted, (size_t)length) - row;
    while (row[length - 1] != wanted)
        length--;
    return length - 1;
}

/* Towards the end that is preferred, so that the match nearest to it stays. */
static void search_columns(struct lines lines, const uint8_t *input, const uint8_t *wanted,
                           bool last, int64_t *positions)
{
    int32_t found[MOST_LINES];

    memset(found, 0, (size_t)lines.count * sizeof *found);
    for (int64_t i = 0; i < lines.length; i++) {
        const int32_t position = (int32_t)(last ? i : lines.length - 1 - i);
        const uint8_t *row = input + position * lines.step;

        for (int64_t line = 0; line < lines.count; line++)
            found[line] ^= (found[line] ^ position) & -(int32_t)(row[line] == wanted[line]);
    }
    for (int64_t line = 0; line < lines.count; line++)
        positions[line] = found[line];
}

static void find_best(const struct key_order *order, struct lines lines, const void *input,
                      bool last, int64_t *positions)
{
    const uint8_t *bytes = input;
    uint8_t extremes[MOST_LINES];

    find_extremes((uint8_t)order->flip ^ SIGN_BIT, lines, bytes, extremes);
    if (lines.step > 1)
        search_columns(lines, bytes, extremes, last, positions);
    for (int64_t line = 0; lines.step == 1 && line < lines.count; line++)
        positions[line] =
            search_row(bytes + line * lines.length, lines.length, extremes[line], last);
}

const struct byte_kernels ISA_NAME(byte_kernels) = {uint8_totals, int8_totals, {find_best}};
