/* A key_kernel, for each inclusion: NAMED(find_best), NAMED(find_few) and NAMED(sift), for elements
 * as large as the signed type KEY. */

#define WIDTH ((int64_t)(sizeof(vec) / sizeof(KEY)))
#define VECTOR NAMED(vector)

typedef KEY VECTOR __attribute__((vector_size(sizeof(vec))));

VECTOR_INLINE VECTOR NAMED(choose)(VECTOR mask, VECTOR then, VECTOR otherwise)
{
    return (mask & then) | (~mask & otherwise);
}

VECTOR_INLINE VECTOR NAMED(repeat)(int64_t value)
{
    return (KEY)value + (VECTOR){0};
}

/* The keys of WIDTH elements; or of a `single` one, in every lane. */
VECTOR_INLINE VECTOR NAMED(keys)(const struct key_order *order, const KEY *data, bool single)
{
    VECTOR bits;
    KEY first;

    memcpy(single ? (void *)&first : &bits, data, single ? sizeof first : sizeof bits);
    bits = single ? NAMED(repeat)(first) : bits;
    const VECTOR magnitude = bits & (KEY)order->magnitude;
    const VECTOR is_positive = (VECTOR)(magnitude == bits);
    const VECTOR key = ((magnitude ^ ~is_positive) - ~is_positive) ^ (KEY)order->flip;

    return NAMED(choose)((VECTOR)(magnitude > (KEY)order->infinity), NAMED(repeat)(order->nan),
                         key);
}

struct NAMED(best) {
    VECTOR key, position;
};

VECTOR_INLINE void NAMED(challenge)(struct NAMED(best) * best, VECTOR key, int64_t position)
{
    const VECTOR wins = (VECTOR)(key > best->key);

    best->key = NAMED(choose)(wins, key, best->key);
    best->position = NAMED(choose)(wins, NAMED(repeat)(position), best->position);
}

/* Each lane's best of the vectors at the positions 0, `pace`, and so on, and at `end`. Of equals
 * the one that is met first stays, so for the `last` it goes backwards. */
VECTOR_INLINE struct NAMED(best)
    NAMED(search)(const struct key_order *order, const KEY *data, int64_t end, int64_t step,
                  int64_t pace, bool last, bool single)
{
    const int64_t start = last ? end : 0, stop = end - start, onward = last ? -pace : pace;
    struct NAMED(best)
        best = {NAMED(keys)(order, data + start * step, single), NAMED(repeat)(start)};

    for (int64_t gone = pace, at = start + onward; gone < end; gone += pace, at += onward)
        NAMED(challenge)(&best, NAMED(keys)(order, data + at * step, single), at);
    NAMED(challenge)(&best, NAMED(keys)(order, data + stop * step, single), stop);
    return best;
}

VECTOR_INLINE VECTOR NAMED(greatest)(VECTOR x)
{
    UNROLLED
    for (int words = LANES / 2; words >= LANES / WIDTH; words /= 2) {
        const VECTOR other = (VECTOR)swap_words((ivec)x, words);

        x = NAMED(choose)((VECTOR)(other > x), other, x);
    }
    return x;
}

VECTOR_INLINE int64_t NAMED(best_in_row)(const struct key_order *order, const KEY *data,
                                         int64_t length, bool last)
{
    static const KEY lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const struct NAMED(best) best =
        NAMED(search)(order, data, length - WIDTH, 1, WIDTH, last, false);
    const KEY flip = last ? 0 : -1;
    VECTOR lanes;

    memcpy(&lanes, lane_numbers, sizeof lanes);
    const VECTOR positions =
        NAMED(choose)((VECTOR)(best.key == NAMED(greatest)(best.key)),
                      (best.position + lanes) ^ flip, NAMED(repeat)(INT32_MIN));

    return NAMED(greatest)(positions)[0] ^ flip;
}

/* Each lane is a line. An element takes the first place that it beats, and the rest move down. `k`
 * is a constant. */
VECTOR_INLINE void NAMED(rank_transposed)(const struct key_order *order, const KEY *transposed,
                                          int64_t length, int k, struct NAMED(best) * places)
{
    for (int64_t at = 0; at < length; at++) {
        struct NAMED(best)
            next = {NAMED(keys)(order, transposed + at * WIDTH, false), NAMED(repeat)(at)};
        VECTOR wins = {0};

        UNROLLED
        for (int place = 0; place < k; place++) {
            const struct NAMED(best) held = places[place];

            wins |= (VECTOR)(next.key > held.key) | NAMED(repeat)(-(place == at));
            places[place] = (struct NAMED(best)){NAMED(choose)(wins, next.key, held.key),
                                                 NAMED(choose)(wins, next.position, held.position)};
            next = (struct NAMED(best)){NAMED(choose)(wins, held.key, next.key),
                                        NAMED(choose)(wins, held.position, next.position)};
        }
    }
}

static void NAMED(find_few)(const struct key_order *given, struct lines lines, const void *input,
                            int64_t k, int64_t *positions)
{
    const struct key_order order = *given;
    KEY transposed[SHORT_LINE * WIDTH] = {0};

    for (int64_t first = 0; first < lines.count; first += WIDTH) {
        const int64_t count = min64(lines.count - first, WIDTH);
        struct NAMED(best) places[FEW_BEST] = {0};

        for (int64_t lane = 0; lane < count; lane++) {
            const KEY *line = (const KEY *)input + line_start(lines, first + lane);

            for (int64_t at = 0; at < lines.length; at++)
                memcpy(&transposed[at * WIDTH + lane], &line[at * lines.step], sizeof *line);
        }
        if (k == 1)
            NAMED(rank_transposed)(&order, transposed, lines.length, 1, places);
        else
            NAMED(rank_transposed)(&order, transposed, lines.length, FEW_BEST, places);
        for (int64_t place = 0; place < k; place++) {
            for (int64_t lane = 0; lane < count; lane++)
                positions[(first + lane) * k + place] = places[place].position[lane];
        }
    }
}

static void NAMED(find_best)(const struct key_order *given, struct lines lines, const void *input,
                             bool last, int64_t *positions)
{
    const struct key_order order = *given;
    const KEY *data = input;

    if (lines.step == 1 && lines.length < min64(2 * WIDTH, SHORT_LINE) && lines.count >= WIDTH &&
        !last) {
        NAMED(find_few)(&order, lines, input, 1, positions);
    } else if ((lines.step == 1 ? lines.length : lines.count) < WIDTH) {
        for (int64_t i = 0; i < lines.count; i++)
            positions[i] = NAMED(search)(&order, data + line_start(lines, i), lines.length - 1,
                                         lines.step, 1, last, true)
                               .position[0];
    } else if (lines.step == 1) {
        for (int64_t i = 0; i < lines.count; i++)
            positions[i] = NAMED(best_in_row)(&order, data + i * lines.length, lines.length, last);
    } else {
        for (int64_t i = 0; i < lines.count; i += WIDTH) {
            const int64_t first = min64(i, lines.count - WIDTH);
            const struct NAMED(best) best =
                NAMED(search)(&order, data + first, lines.length - 1, lines.step, 1, last, false);

            for (int lane = 0; lane < WIDTH; lane++)
                positions[first + lane] = best.position[lane];
        }
    }
}

static void NAMED(sift)(const struct key_order *given, struct sifting *sifting)
{
    const struct key_order order = *given;
    const KEY *data = sifting->line;
    struct sifting now = *sifting;

    while (now.position < now.length && now.count < now.room) {
        const int64_t count = min64(now.length - now.position, SIFTED_TOGETHER);
        KEY keys[SIFTED_TOGETHER];
        VECTOR passes = NAMED(repeat)(!now.has_bar);

        if (now.step == 1 && count == SIFTED_TOGETHER) {
            UNROLLED
            for (int64_t i = 0; i < SIFTED_TOGETHER; i += WIDTH) {
                const VECTOR key = NAMED(keys)(&order, data + now.position + i, false);

                memcpy(keys + i, &key, sizeof key);
                passes |= (VECTOR)(key > (KEY)now.bar);
            }
        } else {
            for (int64_t i = 0; i < count; i++)
                keys[i] = NAMED(keys)(&order, data + (now.position + i) * now.step, true)[0];
            passes = NAMED(repeat)(1);
        }
        for (int64_t i = any_word((ivec)passes) ? 0 : count; i < count; i++) {
            now.found[now.count] = (struct candidate){keys[i], now.position + i};
            now.count += !now.has_bar | (keys[i] > now.bar);
        }
        now.position += count;
    }
    *sifting = now;
}

#undef WIDTH
#undef VECTOR
#undef NAMED
#undef KEY
