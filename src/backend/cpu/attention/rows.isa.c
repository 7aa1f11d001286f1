/* The kernels of rows.h. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/attention/rows.h"
#include "backend/cpu/kernels/math.h"

enum {
    WEIGHED_VECTORS = 4
};

#if LANES == 16
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31
#elif LANES == 8
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#else
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#endif

/* Lane j of the result is the sum of all the lanes of sums[j]. */
VECTOR_INLINE vec sum_each(vec *sums)
{
    UNROLLED
    for (int level = 1; level <= __builtin_ctz(LANES); level++) {
        UNROLLED
        for (int j = 0; j < LANES >> level; j++)
            sums[j] = __builtin_shufflevector(sums[2 * j], sums[2 * j + 1], EVEN_LANES) +
                      __builtin_shufflevector(sums[2 * j], sums[2 * j + 1], ODD_LANES);
    }
    return sums[0];
}

VECTOR_INLINE void prefetch_for(const struct cache_rows *rows, int64_t first, int64_t count)
{
    const uintptr_t start = rows->ahead + (uintptr_t)first * rows->ahead_step;

    for (uintptr_t i = 0; i < (uintptr_t)count * rows->ahead_step; i += MEMORY_ALIGNMENT)
        __builtin_prefetch((const void *)(start + i), 0, 2);
}

/* Past `count`, the last key again. */
VECTOR_INLINE vec score_tile(const struct cache_rows *keys, int64_t first, int64_t count,
                             const float *query, frl_dtype stored)
{
    const int64_t stride = keys->stride * stored_size(stored), whole = keys->length & -LANES;
    const char *data = keys->data + first * stride;
    vec sums[LANES] = {0};

    prefetch_for(keys, first, count);
    for (int64_t i = 0; i < whole; i += LANES) {
        const vec factor = vec_load(query + i);

        UNROLLED
        for (int j = 0; j < LANES; j++)
            vec_accumulate(&sums[j], vec_load_as(stored, data + min64(j, count - 1) * stride, i),
                           factor);
    }
    if (stored == FRL_FLOAT32 && whole < keys->length) {
        const int left = (int)(keys->length - whole);
        const vec factor = vec_load_first(query + whole, left);

        UNROLLED
        for (int j = 0; j < LANES; j++)
            vec_accumulate(
                &sums[j],
                vec_load_first((const float *)(data + min64(j, count - 1) * stride) + whole, left),
                factor);
    }
    return sum_each(sums);
}

VECTOR_INLINE void score_stored(const struct cache_rows *keys, const float *query, float scale,
                                float *scores, frl_dtype stored)
{
    int64_t first = 0;

    for (; first + LANES <= keys->count; first += LANES)
        vec_store(scores + first, score_tile(keys, first, LANES, query, stored) * scale);
    if (first < keys->count)
        vec_store(scores + first,
                  score_tile(keys, first, keys->count - first, query, stored) * scale);
}

static void score(const struct cache_rows *given, const float *query, float scale, float *scores)
{
    const struct cache_rows keys = *given;

    FOR_STORAGE(keys.stored, score_stored, &keys, query, scale, scores);
}

/* The product with log2(e) rounds more for a lower score, whose weight is that much less. */
VECTOR_INLINE vec weight_of(vec scores, float largest)
{
    vec x = vec_max(vec_set(-127), (scores - largest) * (float)M_LOG2E);

    exp2_together(&x, 1);
    return x;
}

static float soften(float *scores, int64_t count, struct partial_softmax *softmax)
{
    const vec earlier = vec_set(softmax->largest);
    vec tops = earlier, total = {0};

    for (int64_t i = 0; i < count; i += LANES)
        tops = vec_max(vec_fill_from(vec_load(scores + i), count - i, -INFINITY), tops);
    const float largest = vec_reduce(tops, true);

    for (int64_t i = 0; i < count; i += LANES) {
        const vec weights = weight_of(vec_load(scores + i), largest);

        vec_store(scores + i, weights);
        total += vec_fill_from(weights, count - i, 0);
    }
    const float factor = weight_of(earlier, largest)[0];

    softmax->largest = largest;
    softmax->total = softmax->total * factor + vec_reduce(total, false);
    return factor;
}

/* `vectors` from `column` on; if it is one, that may be short. Even and odd rows are summed apart,
 * so that their additions overlap. */
VECTOR_INLINE void weigh_columns(const struct cache_rows *values, int64_t column, int vectors,
                                 const float *weights, float factor, float *output,
                                 frl_dtype stored)
{
    const int64_t left = vectors == 1 && stored == FRL_FLOAT32 ? values->length - column : LANES;
    const int64_t stride = values->stride * stored_size(stored);
    const char *data = values->data + column * stored_size(stored);
    vec sums[2][WEIGHED_VECTORS] = {0};

    for (int64_t first = 0; first < values->count; first += 2) {
        if (column == 0)
            prefetch_for(values, first, 2);
        UNROLLED
        for (int j = 0; j < 2; j++, data += stride) {
            if (first + j == values->count)
                break;
            UNROLLED
            for (int v = 0; v < vectors; v++)
                vec_accumulate(&sums[j][v], vec_set(weights[first + j]),
                               left < LANES ? vec_load_first((const float *)data, (int)left)
                                            : vec_load_as(stored, data, v * LANES));
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        float *place = output + column + v * LANES;

        vec_store_up_to(
            place, left,
            vec_fma(vec_load_up_to(place, left), vec_set(factor), sums[0][v] + sums[1][v]));
    }
}

VECTOR_INLINE void weigh_stored(const struct cache_rows *values, const float *weights, float factor,
                                float *sums, frl_dtype stored)
{
    int64_t column = 0;

    for (; column + WEIGHED_VECTORS * LANES <= values->length; column += WEIGHED_VECTORS * LANES)
        weigh_columns(values, column, WEIGHED_VECTORS, weights, factor, sums, stored);
    for (; column < values->length; column += LANES)
        weigh_columns(values, column, 1, weights, factor, sums, stored);
}

static void weigh(const struct cache_rows *given, const float *weights, float factor, float *sums)
{
    const struct cache_rows values = *given;

    FOR_STORAGE(values.stored, weigh_stored, &values, weights, factor, sums);
}

const struct row_kernels ISA_NAME(row_kernels) = {score, soften, weigh};
