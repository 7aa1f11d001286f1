/* Inputs are at most 255, so a sum fits 16 bits if its positive weights add up to no more than 128,
 * and its negative ones too. A run takes those of the next few words that keep all of a panel's
 * sums so. */
#include "backend/cpu/integer/runs.h"

#include <string.h>

enum {
    MOST_WEIGHT = 128,
    CANDIDATES = 24,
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

static inline shorts excess(struct load load)
{
    return (load.positive > MOST_WEIGHT) | (load.negative > MOST_WEIGHT);
}

static inline bool any(shorts flags)
{
    uint64_t halves[2];

    memcpy(halves, &flags, sizeof halves);
    return halves[0] | halves[1];
}

/* Adds `count` pieces of weights to their loads, unless that would be too much. */
static inline bool take_on(struct load *loads, const int8_t *weights, int count)
{
    struct load sums[MOST_PIECES];
    shorts over = {0};

    for (int i = 0; i < count; i++) {
        sums[i] = with_piece(loads[i], weights + i * PIECE_BYTES);
        over |= excess(sums[i]);
    }
    if (any(over))
        return false;
    for (int i = 0; i < count; i++)
        loads[i] = sums[i];
    return true;
}

static bool fits_alone(const int8_t *word, int bytes)
{
    shorts over = {0};

    for (int at = 0; at < bytes; at += PIECE_BYTES)
        over |= excess(with_piece((struct load){0}, word + at));
    return !any(over);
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

/* Of tap `index`, through all panels. */
static struct panel tap_at(const struct run_forming *f, int64_t index)
{
    struct panel tap = panel_at(f, index / f->taps);
    const int64_t before = index % f->taps * f->tap_words;

    return (struct panel){tap.weights + before * tap.bytes, tap.order + before, tap.bytes};
}

int64_t runs_count_spills(const struct run_forming *f)
{
    int64_t count = 0;

    for (int64_t index = 0; index < panel_count(f); index++) {
        const struct panel panel = panel_at(f, index);

        for (int64_t i = 0; i < f->taps * f->tap_words; i++)
            count += !fits_alone(panel.weights + i * panel.bytes, panel.bytes);
    }
    return count;
}

/* Neither half of a byte is beyond 64, so both words fit. */
static void halve(int8_t *restrict word, int8_t *restrict spill, int bytes)
{
    for (int i = 0; i < bytes; i++) {
        spill[i] = (int8_t)(word[i] >> 1);
        word[i] = (int8_t)(word[i] - spill[i]);
    }
}

void runs_start(const struct run_forming *f, const struct spill_lists *lists)
{
    const int64_t stride = tile_for(f->kernels, f->columns).columns * WORD_BYTES;
    const int64_t taps = panel_count(f) * f->taps;
    int32_t count = 0;

    lists->starts[0] = 0;
    for (int64_t index = 0; index < taps; index++) {
        const struct panel tap = tap_at(f, index);

        f->counts[index] = (struct tap_runs){0};
        for (int32_t i = 0; i < f->tap_words; i++) {
            int8_t *word = tap.weights + i * tap.bytes;

            tap.order[i] = (uint16_t)i;
            if (fits_alone(word, tap.bytes))
                continue;
            halve(word, lists->weights + count * stride, tap.bytes);
            lists->places[count++] = (struct spill_place){(int32_t)(index % f->taps), (uint16_t)i};
        }
        lists->starts[index / f->taps + 1] = count;
    }
}

static void swap_words(struct panel tap, int64_t a, int64_t b)
{
    const uint16_t place = tap.order[a];

    tap.order[a] = tap.order[b];
    tap.order[b] = place;
    for (int at = 0; a != b && at < tap.bytes; at += PIECE_BYTES) {
        int8_t piece[PIECE_BYTES], *first = tap.weights + a * tap.bytes + at,
                                   *second = tap.weights + b * tap.bytes + at;

        memcpy(piece, first, sizeof piece);
        memcpy(first, second, sizeof piece);
        memcpy(second, piece, sizeof piece);
    }
}

/* Brings runs of `length` to the front of the words first .. end - 1, and returns how many. A word
 * that starts none goes to the back. */
static uint16_t gather_runs(struct panel tap, int64_t first, int64_t end, int64_t length)
{
    const int pieces = tap.bytes / PIECE_BYTES;
    uint16_t count = 0;

    while (first + length <= end) {
        const int64_t last = min64(first + length + CANDIDATES, end);
        struct load loads[MOST_PIECES];
        int64_t taken = 0;

        memset(loads, 0, (size_t)pieces * sizeof *loads);
        for (int64_t i = first; taken < length && i < last; i++) {
            if (take_on(loads, tap.weights + i * tap.bytes, pieces))
                swap_words(tap, first + taken++, i);
        }
        if (taken < length) {
            swap_words(tap, first, --end);
        } else {
            first += length;
            count++;
        }
    }
    return count;
}

/* Returns how many runs that makes of the tap. With a length of 2 none is long, and with 1 there
 * are no pairs either. */
static int64_t form_tap(const struct run_forming *f, int64_t index, int64_t length)
{
    const struct panel tap = tap_at(f, index);
    struct tap_runs *counts = &f->counts[index];

    counts->long_runs = length > 2 ? gather_runs(tap, 0, f->tap_words, length) : 0;
    counts->pairs = length > 1 ? gather_runs(tap, counts->long_runs * length, f->tap_words, 2) : 0;
    return f->tap_words - counts->long_runs * (length - 1) - counts->pairs;
}

int64_t runs_form(const struct run_forming *forming)
{
    static const int64_t lengths[] = {1, 2, 3, 4, 6, 8, 12, 16, 32};
    /* A sample of this many words tells well enough. */
    const int64_t ample = 256;
    /* Longer runs take longer to find, and so must save one run in this many words. */
    const int64_t worthwhile = 32;
    const int64_t words = forming->tap_words, taps = panel_count(forming) * forming->taps;
    const int64_t samples = min64(ceil_div(ample, words), taps);
    int64_t fewest = samples * words;
    size_t best = 0;

    for (; best + 1 < COUNT_OF(lengths); best++) {
        int64_t runs = 0;

        for (int64_t sample = 0; sample < samples; sample++)
            runs += form_tap(forming, share_start(taps, samples, sample), lengths[best + 1]);
        if (runs + samples * words / worthwhile >= fewest)
            break;
        fewest = runs;
    }
    for (int64_t index = 0; index < taps; index++)
        form_tap(forming, index, lengths[best]);
    return lengths[best];
}
