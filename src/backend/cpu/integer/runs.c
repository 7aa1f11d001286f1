/* Inputs are at most 255, so a sum fits 16 bits if its positive weights add up to no more than 128,
 * and its negative ones too. A run takes the first of the next few words that keeps all of a
 * panel's sums so. Only where none does, a word spills. */
#include "backend/cpu/integer/runs.h"

#include <string.h>

enum {
    MOST_WEIGHT = 128,
    CANDIDATES = 32,
    /* Weights are looked at in pieces that any CPU has registers for. */
    PIECE_BYTES = 16,
    MOST_BYTES = MAX_TILE_COLUMNS * WORD_BYTES,
    MOST_PIECES = MOST_BYTES / PIECE_BYTES
};

typedef int16_t shorts __attribute__((vector_size(PIECE_BYTES)));
typedef uint16_t unsigned_shorts __attribute__((vector_size(PIECE_BYTES)));

/* For each sum of 16 bits in a piece, what its positive and its negative weights add up to. */
struct load {
    shorts positive, negative;
};

static inline struct load with_piece(struct load load, const int8_t *piece)
{
    shorts pairs;

    memcpy(&pairs, piece, sizeof pairs);
    const shorts first = (shorts)((unsigned_shorts)pairs << 8) >> 8, second = pairs >> 8;
    const shorts positive = (first & (first > 0)) + (second & (second > 0));

    return (struct load){load.positive + positive, load.negative + positive - first - second};
}

/* Adds `count` pieces of weights to their loads, unless that would be too much. */
static inline bool take_on(struct load *loads, const int8_t *weights, int count)
{
    struct load sums[MOST_PIECES];
    shorts over = {0};
    uint64_t halves[2];

    for (int i = 0; i < count; i++) {
        sums[i] = with_piece(loads[i], weights + i * PIECE_BYTES);
        over |= (sums[i].positive > MOST_WEIGHT) | (sums[i].negative > MOST_WEIGHT);
    }
    memcpy(halves, &over, sizeof halves);
    if (halves[0] | halves[1])
        return false;
    for (int i = 0; i < count; i++)
        loads[i] = sums[i];
    return true;
}

/* For a word that its loads have no room for: moves it to `spills`, or if it is too much even by
 * itself, a half and perhaps the other. Returns how many spills it has made, `stride` apart. */
static int split_word(int8_t *word, struct load *loads, int bytes, int8_t *spills, int64_t stride)
{
    struct load alone[MOST_PIECES];

    memset(alone, 0, (size_t)(bytes / PIECE_BYTES) * sizeof *alone);
    const bool halves = !take_on(alone, word, bytes / PIECE_BYTES);

    for (int i = 0; halves && i < bytes; i++) {
        spills[i] = (int8_t)(word[i] / 2);
        word[i] = (int8_t)(word[i] - spills[i]);
    }
    if (halves && take_on(loads, word, bytes / PIECE_BYTES))
        return 1;
    memcpy(spills + halves * stride, word, (size_t)bytes);
    memset(word, 0, (size_t)bytes);
    return 1 + halves;
}

struct panel {
    int8_t *weights;
    uint16_t *order;
    int bytes; /* of one word of all its columns */
};

static int64_t panel_count(const struct run_forming *f)
{
    return f->groups * ceil_div(f->columns, tile_for(f->kernels, f->columns).columns);
}

static struct panel panel_at(const struct run_forming *f, int64_t index)
{
    const int64_t words = f->taps * f->tap_words, padded = round_up(f->columns, f->kernels->lanes);
    const int64_t width = tile_for(f->kernels, f->columns).columns,
                  panels = ceil_div(padded, width);
    const int64_t column = index % panels * width;

    return (struct panel){f->panels + (index / panels * padded + column) * words * WORD_BYTES,
                          f->order + index * words,
                          (int)min64(width, padded - column) * WORD_BYTES};
}

static void keep_order(uint16_t *order, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        order[i] = (uint16_t)i;
}

void runs_keep_order(const struct run_forming *forming)
{
    for (int64_t index = 0; index < panel_count(forming) * forming->taps; index++)
        keep_order(forming->order + index * forming->tap_words, forming->tap_words);
}

/* Of one tap. Words that have been passed over stay in front, and so start the next runs. */
static int64_t order_words(const struct run_forming *f, struct panel tap)
{
    const int pieces = tap.bytes / PIECE_BYTES;
    struct load loads[MOST_PIECES];
    int64_t spills = 0;

    keep_order(tap.order, f->tap_words);
    for (int64_t i = 0, left = 0; i < f->tap_words; i++, left--) {
        const int8_t *first = tap.weights + tap.order[i] * tap.bytes;
        const int64_t end = left == 0 ? i : min64(i + CANDIDATES, f->tap_words);
        int64_t other = i + 1;

        if (left == 0) {
            memset(loads, 0, (size_t)pieces * sizeof *loads);
            left = f->run;
        }
        if (take_on(loads, first, pieces))
            continue;
        while (other < end && !take_on(loads, tap.weights + tap.order[other] * tap.bytes, pieces))
            other++;
        if (other >= end) {
            int8_t copy[MOST_BYTES], unused[MOST_BYTES];

            spills +=
                split_word(memcpy(copy, first, (size_t)tap.bytes), loads, tap.bytes, unused, 0);
            continue;
        }
        const uint16_t chosen = tap.order[other];

        memmove(tap.order + i + 1, tap.order + i, (size_t)(other - i) * sizeof chosen);
        tap.order[i] = chosen;
    }
    return spills;
}

/* Puts the words of a tap in their order. None has come forward by more than CANDIDATES, and so
 * those that wait for their place fit a short list. */
static void reorder_words(struct panel tap, int64_t count)
{
    int8_t waiting[CANDIDATES][MOST_BYTES];
    int64_t indices[CANDIDATES];
    const size_t bytes = (size_t)tap.bytes;

    for (int slot = 0; slot < CANDIDATES; slot++)
        indices[slot] = -1;
    for (int64_t i = 0, read = 0; i < count; i++) {
        int slot = 0;

        if (read == i && tap.order[i] == i) {
            read++;
            continue;
        }
        for (; read <= max64(i, tap.order[i]); read++) {
            while (indices[slot] >= 0)
                slot++;
            indices[slot] = read;
            memcpy(waiting[slot], tap.weights + read * tap.bytes, bytes);
        }
        for (slot = 0; indices[slot] != tap.order[i];)
            slot++;
        memcpy(tap.weights + i * tap.bytes, waiting[slot], bytes);
        indices[slot] = -1;
    }
}

/* Of tap `index`, through all panels. */
static struct panel tap_at(const struct run_forming *f, int64_t index)
{
    struct panel tap = panel_at(f, index / f->taps);
    const int64_t before = index % f->taps * f->tap_words;

    return (struct panel){tap.weights + before * tap.bytes, tap.order + before, tap.bytes};
}

int64_t runs_form(const struct run_forming *forming)
{
    int64_t spills = 0;

    for (int64_t index = 0; index < panel_count(forming) * forming->taps; index++) {
        const struct panel tap = tap_at(forming, index);

        spills += order_words(forming, tap);
        reorder_words(tap, forming->tap_words);
    }
    return spills;
}

void runs_spill(const struct run_forming *f, const struct spill_lists *lists)
{
    const int64_t stride = tile_for(f->kernels, f->columns).columns * WORD_BYTES;
    int32_t count = 0;

    lists->starts[0] = 0;
    for (int64_t index = 0; index < panel_count(f) * f->taps; index++) {
        const struct panel tap = tap_at(f, index);
        const int pieces = tap.bytes / PIECE_BYTES;
        struct load loads[MOST_PIECES];

        for (int64_t i = 0, left = 0; i < f->tap_words; i++, left--) {
            int8_t *word = tap.weights + i * tap.bytes;

            if (left == 0) {
                memset(loads, 0, (size_t)pieces * sizeof *loads);
                left = f->run;
            }
            if (take_on(loads, word, pieces))
                continue;
            for (int made =
                     split_word(word, loads, tap.bytes, lists->weights + count * stride, stride);
                 made > 0; made--)
                lists->places[count++] =
                    (struct spill_place){(int32_t)(index % f->taps), tap.order[i]};
        }
        lists->starts[index / f->taps + 1] = count;
    }
}

int64_t runs_choose(struct run_forming forming)
{
    static const int64_t runs[] = {1, 2, 3, 4, 6, 8, 12, 16, 32};
    /* As measured: a spill takes as long as the ends of this many runs. */
    const int64_t per_spill = 3;
    /* A sample of this many words tells well enough. */
    const int64_t ample = 512;
    const int64_t words = forming.tap_words, taps = panel_count(&forming) * forming.taps;
    const int64_t samples = min64(ceil_div(ample, words), taps);
    int64_t least = 0;
    size_t best = 0;

    for (size_t i = 0; i < COUNT_OF(runs) && i <= best + 1; i++) {
        int64_t spills = 0;

        forming.run = runs[i];
        for (int64_t sample = 0; sample < samples; sample++)
            spills += order_words(&forming, tap_at(&forming, share_start(taps, samples, sample)));
        const int64_t cost = samples * ceil_div(words, runs[i]) + per_spill * spills;

        if (i == 0 || cost < least) {
            best = i;
            least = cost;
        }
    }
    return runs[best];
}
