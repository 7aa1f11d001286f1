/* Arithmetic on rows of floats, in blocks of a fixed size, which compilers vectorise at -O2. */
#ifndef FRL_OPS_RECURRENT_ROWS_H
#define FRL_OPS_RECURRENT_ROWS_H

#include <stdint.h>

enum {
    ROW_BLOCK = 4
};

static inline void row_add_scaled(float *restrict sums, const float *restrict row, float factor,
                                  int64_t count)
{
    int64_t i = 0;

    for (; i + ROW_BLOCK <= count; i += ROW_BLOCK) {
        for (int lane = 0; lane < ROW_BLOCK; lane++)
            sums[i + lane] += factor * row[i + lane];
    }
    for (; i < count; i++)
        sums[i] += factor * row[i];
}

static inline void row_scale(float *row, float factor, int64_t count)
{
    int64_t i = 0;

    for (; i + ROW_BLOCK <= count; i += ROW_BLOCK) {
        for (int lane = 0; lane < ROW_BLOCK; lane++)
            row[i + lane] *= factor;
    }
    for (; i < count; i++)
        row[i] *= factor;
}

#endif
