/* Finding the spills. Inputs are at most 255, so a sum fits 16 bits if its positive weights add up
 * to no more than 128, and its negative ones too. */
#include "backend/cpu/integer/spills.h"

#include <string.h>

enum {
    MOST_WEIGHT = 128,
    LONGEST_RUN = 32,
    /* A vector of weights is looked at in pieces that any CPU has registers for. */
    PIECE_BYTES = 16,
    MOST_PIECES = MAX_TILE_COLUMNS / MAX_TILE_VECTORS * WORD_BYTES / PIECE_BYTES
};

typedef int16_t shorts __attribute__((vector_size(PIECE_BYTES)));
typedef uint16_t unsigned_shorts __attribute__((vector_size(PIECE_BYTES)));

/* For each sum of 16 bits, what its positive and its negative weights add up to. */
struct load {
    shorts positive[MOST_PIECES], negative[MOST_PIECES];
};

/* Adds a vector of weights to `load`, unless that would be too much. */
static inline bool take_on(struct load *load, const int8_t *vector, int pieces)
{
    struct load sum;
    shorts over = {0};
    uint64_t halves[2];

    for (int i = 0; i < pieces; i++) {
        shorts pairs;

        memcpy(&pairs, vector + i * PIECE_BYTES, sizeof pairs);
        const shorts first = (shorts)((unsigned_shorts)pairs << 8) >> 8, second = pairs >> 8;
        const shorts positive = (first & (first > 0)) + (second & (second > 0));

        sum.positive[i] = load->positive[i] + positive;
        sum.negative[i] = load->negative[i] + positive - first - second;
        over |= (sum.positive[i] > MOST_WEIGHT) | (sum.negative[i] > MOST_WEIGHT);
    }
    memcpy(halves, &over, sizeof halves);
    if (halves[0] | halves[1])
        return false;
    for (int i = 0; i < pieces; i++) {
        load->positive[i] = sum.positive[i];
        load->negative[i] = sum.negative[i];
    }
    return true;
}

struct spiller {
    const struct spill_lists *lists; /* or NULL */
    int bytes;                       /* of a vector */
    int64_t count;
};

/* Moves half of `rest`, or all of it, to the next spill. */
static void move_out(struct spiller *spiller, struct spill_place place, int8_t *rest, bool halves)
{
    int8_t moved[MOST_PIECES * PIECE_BYTES];

    for (size_t i = 0; i < sizeof moved; i++) {
        moved[i] = (int8_t)(halves ? rest[i] / 2 : rest[i]);
        rest[i] = (int8_t)(rest[i] - moved[i]);
    }
    if (spiller->lists) {
        memcpy(spiller->lists->weights + spiller->count * spiller->bytes, moved,
               (size_t)spiller->bytes);
        spiller->lists->places[spiller->count] = place;
    }
    spiller->count++;
}

/* For a vector that `load` has no room for. A half is always safe by itself. */
static void spill_vector(struct spiller *spiller, struct spill_place place, int8_t *vector,
                         struct load *load)
{
    const int pieces = spiller->bytes / PIECE_BYTES;
    const bool fits_alone = take_on(&(struct load){0}, vector, pieces);
    int8_t rest[MOST_PIECES * PIECE_BYTES] = {0};

    memcpy(rest, vector, (size_t)spiller->bytes);
    if (!fits_alone)
        move_out(spiller, place, rest, true);
    if (fits_alone || !take_on(load, rest, pieces))
        move_out(spiller, place, rest, false);
    if (spiller->lists)
        memcpy(vector, rest, (size_t)spiller->bytes);
}

/* Of vector `index` of the columns, through all groups. */
static void spill_columns(const struct spilling *s, int64_t index, struct spiller *spiller)
{
    const int64_t lanes = s->kernels->lanes, padded = round_up(s->columns, lanes);
    const int64_t panel_columns = tile_for(s->kernels, s->columns).columns;
    const int64_t column = index * lanes, within = column % padded % panel_columns;
    const int64_t width = min64(panel_columns, padded - (column % padded - within));
    const int64_t even = s->tap_words & -2;
    int8_t *vector = s->panels + ((column - within) * s->taps * s->tap_words + within) * WORD_BYTES;

    for (int32_t tap = 0; tap < s->taps; tap++) {
        for (int32_t word = 0; word < s->tap_words;) {
            const int64_t end = word < even ? min64(word + s->run, even) : s->tap_words;
            struct load load = {0};

            for (; word < end; word++, vector += width * WORD_BYTES) {
                if (!take_on(&load, vector, spiller->bytes / PIECE_BYTES))
                    spill_vector(spiller, (struct spill_place){tap, word}, vector, &load);
            }
        }
    }
}

static int64_t vector_count(const struct spilling *spilling)
{
    return spilling->groups * ceil_div(spilling->columns, spilling->kernels->lanes);
}

int64_t spills_make(const struct spilling *spilling, const struct spill_lists *lists)
{
    struct spiller spiller = {lists, spilling->kernels->lanes * WORD_BYTES};

    if (lists)
        lists->starts[0] = 0;
    for (int64_t index = 0; index < vector_count(spilling); index++) {
        spill_columns(spilling, index, &spiller);
        if (lists)
            lists->starts[index + 1] = (int32_t)spiller.count;
    }
    return spiller.count;
}

int64_t spills_choose_run(struct spilling spilling)
{
    /* As measured, in steps of the plain tile: a word of a run, the end of one, and a spill. */
    const double per_word = 0.7, per_run = 0.4, per_spill = 2;
    /* A sample of this many vectors of weights tells well enough. */
    const int64_t ample = 2048;
    const int64_t words = spilling.taps * spilling.tap_words, vectors = vector_count(&spilling);
    const int64_t samples = min64(ceil_div(ample, words), vectors);
    double least = 0;

    for (int64_t best = 1, run = 1;; best = run, run += run < 2 ? 1 : max64(run / 4 * 2, 2)) {
        struct spiller spiller = {NULL, spilling.kernels->lanes * WORD_BYTES};

        spilling.run = run;
        for (int64_t i = 0; i < samples; i++)
            spill_columns(&spilling, share_start(vectors, samples, i), &spiller);
        const double cost = (run == 1 ? 1 : per_word + per_run / (double)run) +
                            per_spill * (double)spiller.count / (double)(samples * words);

        if (run > 1 && cost >= least)
            return best;
        if (run >= min64(spilling.tap_words, LONGEST_RUN))
            return run;
        least = cost;
    }
}
