/* Rows of features against a few vectors of weights, or against many support vectors. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/classical/scores.h"
#include "backend/cpu/reduce/lanes.h"

enum {
    MOST_ROWS_TOGETHER = 4,
    MOST_SUMS = 12,
    PANEL_PARTS = PANEL_VECTORS / LANES,
    /* So many sums keep the multipliers busy. */
    COMPARED_TOGETHER = 8 / PANEL_PARTS,
    /* Short rows that are read side by side hide the stream from the core's prefetcher. */
    BYTES_AHEAD = 4096
};

/* Lane i is the total of sums[i]. Each step halves two vectors into one. It spoils the sums. */
VECTOR_INLINE vec totals_of(vec *sums)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ivec lanes;

    memcpy(&lanes, numbers, sizeof lanes);
    UNROLLED
    for (int level = __builtin_ctz(LANES) - 1; level >= 0; level--) {
        const int half = 1 << level;

        UNROLLED
        for (int i = 0; i < half; i++) {
            const ivec a = (ivec)sums[i], b = (ivec)sums[i + half];
            const ivec exchanged = (a ^ b) & ((lanes & half) != 0);

            sums[i] = (vec)(a ^ exchanged) + (vec)swap_words(b ^ exchanged, half);
        }
    }
    return sums[0];
}

VECTOR_INLINE void add_products(const struct dotted_scores *job, const float *const *rows,
                                int count, int width, int64_t at, int64_t available, vec *sums)
{
    UNROLLED
    for (int row = 0; row < count; row++) {
        const vec x = vec_load_up_to(rows[row] + at, available);

        UNROLLED
        for (int i = 0; i < width; i++)
            vec_accumulate(&sums[row * width + i], x,
                           vec_load_up_to(job->weights + i * job->features + at, available));
    }
}

/* Leaves a vector of partial sums for each score. Past the last row, it takes that again. */
VECTOR_INLINE void dot_together(const struct dotted_scores *job, int64_t first, int count,
                                int width, vec *partial)
{
    const float *rows[MOST_ROWS_TOGETHER];
    vec sums[MOST_SUMS] = {0};
    int64_t at = 0;

    UNROLLED
    for (int row = 0; row < count; row++)
        rows[row] = job->input + min64(first + row, job->rows - 1) * job->features;
    for (uintptr_t ahead = (uintptr_t)rows[0] + BYTES_AHEAD; at + LANES <= job->features;
         at += LANES) {
        UNROLLED
        for (size_t byte = 0; byte < (size_t)count * sizeof(vec); byte += MEMORY_ALIGNMENT)
            __builtin_prefetch((const void *)(ahead + byte));
        ahead += (size_t)count * sizeof(vec);
        add_products(job, rows, count, width, at, LANES, sums);
    }
    if (at < job->features)
        add_products(job, rows, count, width, at, job->features - at, sums);
    UNROLLED
    for (int i = 0; i < count * width; i++)
        partial[i] = sums[i];
}

VECTOR_INLINE void dot_lanes(const struct dotted_scores *job, int64_t first, int width,
                             vec *partial)
{
    const int together = width * MOST_ROWS_TOGETHER < MOST_SUMS ? MOST_ROWS_TOGETHER : 2;

    for (int row = 0; row < LANES && first + row < job->rows; row += together)
        dot_together(job, first + row, together, width, partial + row * width);
}

static void dot(const struct dotted_scores *job)
{
    vec partial[LANES * MOST_DOTTED_SCORES] = {0};

    for (int64_t first = 0; first < job->rows; first += LANES) {
        const int64_t count = min64(job->rows - first, LANES) * job->width;

        if (job->width == 1)
            dot_lanes(job, first, 1, partial);
        else if (job->width == 2)
            dot_lanes(job, first, 2, partial);
        else if (job->width == 3)
            dot_lanes(job, first, 3, partial);
        else
            dot_lanes(job, first, MOST_DOTTED_SCORES, partial);
        for (int64_t i = 0; i < count; i += LANES)
            vec_store_up_to(job->output + first * job->width + i, count - i,
                            totals_of(partial + i));
    }
}

VECTOR_INLINE void compare_rows(const struct comparison *job, int64_t first, int count,
                                int64_t column, bool by_distance)
{
    const float *panel = job->panels + column * job->features;
    const float *input = job->input + first * job->features;
    vec sums[COMPARED_TOGETHER * PANEL_PARTS] = {0};

    for (int64_t at = 0; at < job->features; at++, panel += PANEL_VECTORS) {
        UNROLLED
        for (int i = 0; i < count * PANEL_PARTS; i++) {
            const vec x = vec_set(input[i / PANEL_PARTS * job->features + at]);
            const vec vector = vec_load(panel + i % PANEL_PARTS * LANES);

            vec_accumulate(&sums[i], by_distance ? x - vector : x,
                           by_distance ? x - vector : vector);
        }
    }
    UNROLLED
    for (int i = 0; i < count * PANEL_PARTS; i++)
        vec_store(job->output + (first + i / PANEL_PARTS) * job->vectors + column +
                      i % PANEL_PARTS * LANES,
                  vec_fma(sums[i], vec_set(job->factor), vec_set(job->offset)));
}

VECTOR_INLINE void compare_all(const struct comparison *job, bool by_distance)
{
    for (int64_t column = 0; column < job->vectors; column += PANEL_VECTORS) {
        int64_t row = 0;

        for (; row + COMPARED_TOGETHER <= job->rows; row += COMPARED_TOGETHER)
            compare_rows(job, row, COMPARED_TOGETHER, column, by_distance);
        for (; row < job->rows; row++)
            compare_rows(job, row, 1, column, by_distance);
    }
}

static void compare(const struct comparison *job)
{
    if (job->by_distance)
        compare_all(job, true);
    else
        compare_all(job, false);
}

const struct score_kernels ISA_NAME(score_kernels) = {dot, compare};
