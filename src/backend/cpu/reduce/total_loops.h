/* A total_kernel, for each inclusion. It is called NAMED(totals), reads the type INPUT, and works
 * in WORK. ARITHMETIC is WORK, but unsigned if that is an integer; IS_REAL tells which. */

#define WIDTH ((int64_t)(sizeof(vec) / sizeof(WORK)))
#define VECTOR NAMED(vector)

typedef WORK VECTOR __attribute__((vector_size(sizeof(vec))));
typedef ARITHMETIC NAMED(wrapping) __attribute__((vector_size(sizeof(vec))));
typedef INPUT NAMED(stored)
    __attribute__((vector_size(sizeof(vec) / sizeof(WORK) * sizeof(INPUT))));

VECTOR_INLINE VECTOR NAMED(choose)(ivec mask, VECTOR then, VECTOR otherwise)
{
    return (VECTOR)((mask & (ivec)then) | (~mask & (ivec)otherwise));
}

VECTOR_INLINE VECTOR NAMED(combine)(enum total_code code, VECTOR a, VECTOR b)
{
    if (code == TOTAL_PRODUCT)
        return (VECTOR)((NAMED(wrapping))a * (NAMED(wrapping))b);
    if (code != TOTAL_MAXIMUM && code != TOTAL_MINIMUM)
        return (VECTOR)((NAMED(wrapping))a + (NAMED(wrapping))b);
    VECTOR extreme = NAMED(choose)((ivec)(code == TOTAL_MAXIMUM ? b > a : b < a), b, a);

    if (sizeof(WORK) == 4)
        extreme =
            (VECTOR)(code == TOTAL_MAXIMUM ? vec_max((vec)b, (vec)a) : vec_min((vec)b, (vec)a));
#if IS_REAL
    /* That keeps a NaN in `a`. For one in `b`, a mask of all ones is a NaN too. */
    extreme = (VECTOR)((ivec)extreme | (ivec)(b != b)); /* NOLINT(misc-redundant-expression) */
#endif
    return extreme;
}

/* The terms of WIDTH elements; or of a `single` one, in every lane. */
VECTOR_INLINE VECTOR NAMED(terms)(enum total_code code, const INPUT *data, bool single)
{
    VECTOR x = (WORK)*data - (VECTOR){0};

    /* Lane by lane, GCC finds the widening load that it misses for __builtin_convertvector. */
    if (!single) {
        NAMED(stored) stored;

        memcpy(&stored, data, sizeof stored);
        UNROLLED
        for (int lane = 0; lane < WIDTH; lane++)
            x[lane] = stored[lane];
    }
    if (code == TOTAL_SQUARES)
        return NAMED(combine)(TOTAL_PRODUCT, x, x);
    if (code != TOTAL_MAGNITUDES)
        return x;
    const VECTOR negated = (VECTOR)(-(NAMED(wrapping))x);

    return IS_REAL ? (VECTOR)((ivec)x & (ivec)negated) : NAMED(choose)((ivec)(x < 0), negated, x);
}

/* A tree, so that only one operation in four waits for the total. */
VECTOR_INLINE VECTOR NAMED(four)(enum total_code code, const INPUT *data, int64_t step, bool single)
{
    return NAMED(combine)(code,
                          NAMED(combine)(code, NAMED(terms)(code, data, single),
                                         NAMED(terms)(code, data + step, single)),
                          NAMED(combine)(code, NAMED(terms)(code, data + 2 * step, single),
                                         NAMED(terms)(code, data + 3 * step, single)));
}

VECTOR_INLINE VECTOR NAMED(run)(enum total_code code, const INPUT *data, int64_t count,
                                int64_t step, bool single)
{
    VECTOR total = NAMED(terms)(code, data, single);
    int64_t i = 1;

    for (; i + 4 <= count; i += 4)
        total = NAMED(combine)(code, total, NAMED(four)(code, data + i * step, step, single));
    for (; i < count; i++)
        total = NAMED(combine)(code, total, NAMED(terms)(code, data + i * step, single));
    return total;
}

/* Its last vector reaches back over elements that are counted already. */
VECTOR_INLINE WORK NAMED(row)(enum total_code code, const INPUT *data, int64_t length)
{
    VECTOR total = NAMED(run)(code, data, length / WIDTH, WIDTH, false);

    if (length % WIDTH) {
        const VECTOR last = NAMED(terms)(code, data + length - WIDTH, false);

        total = NAMED(choose)(last_bytes(length % WIDTH * (int64_t)sizeof(WORK)),
                              NAMED(combine)(code, total, last), total);
    }
    UNROLLED
    for (int words = LANES / 2; words >= LANES / WIDTH; words /= 2)
        total = NAMED(combine)(code, total, (VECTOR)swap_words((ivec)total, words));
    return total[0];
}

/* Memory is read in its own order. The last vector of columns may overlap the one before it. */
VECTOR_INLINE void NAMED(columns)(enum total_code code, struct lines lines, const INPUT *data,
                                  WORK *totals)
{
    const int64_t vectors = ceil_div(lines.count, WIDTH), last = lines.count - WIDTH;
    const int64_t leading = (lines.length - 1) % 4 + 1;
    VECTOR running[MOST_LINES / WIDTH];

    for (int64_t i = 0; i < vectors; i++)
        running[i] = NAMED(run)(code, data + min64(i * WIDTH, last), leading, lines.step, false);
    for (int64_t row = leading; row < lines.length; row += 4) {
        for (int64_t i = 0; i < vectors; i++) {
            const INPUT *first = data + row * lines.step + min64(i * WIDTH, last);

            running[i] =
                NAMED(combine)(code, running[i], NAMED(four)(code, first, lines.step, false));
        }
    }
    for (int64_t i = 0; i < vectors; i++)
        memcpy(totals + min64(i * WIDTH, last), &running[i], sizeof *running);
}

VECTOR_INLINE void NAMED(lines)(enum total_code code, struct lines lines, const INPUT *data,
                                WORK *totals)
{
    if ((lines.step == 1 ? lines.length : lines.count) < WIDTH) {
        for (int64_t i = 0; i < lines.count; i++)
            totals[i] =
                NAMED(run)(code, data + line_start(lines, i), lines.length, lines.step, true)[0];
    } else if (lines.step == 1) {
        for (int64_t i = 0; i < lines.count; i++)
            totals[i] = NAMED(row)(code, data + i * lines.length, lines.length);
    } else {
        NAMED(columns)(code, lines, data, totals);
    }
}

static void NAMED(totals)(enum total_code code, struct lines lines, const void *input, void *totals)
{
    if (code == TOTAL_SUM)
        NAMED(lines)(TOTAL_SUM, lines, input, totals);
    else if (code == TOTAL_MAXIMUM)
        NAMED(lines)(TOTAL_MAXIMUM, lines, input, totals);
    else if (code == TOTAL_MINIMUM)
        NAMED(lines)(TOTAL_MINIMUM, lines, input, totals);
    else if (code == TOTAL_MAGNITUDES)
        NAMED(lines)(TOTAL_MAGNITUDES, lines, input, totals);
    else if (code == TOTAL_SQUARES)
        NAMED(lines)(TOTAL_SQUARES, lines, input, totals);
    else if (sizeof(WORK) > 4)
        NAMED(lines)(TOTAL_PRODUCT, lines, input, totals);
}

#undef WIDTH
#undef VECTOR
#undef NAMED
#undef INPUT
#undef WORK
#undef ARITHMETIC
#undef IS_REAL
