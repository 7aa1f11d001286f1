/* The kernels of attention with an online softmax. Queries run along the vectors: in a panel, each
 * row has one value for each query. So keys and values are read where they lie, and a softmax never
 * sums across lanes. */
#ifndef FRL_BACKEND_CPU_ATTENTION_TILE_H
#define FRL_BACKEND_CPU_ATTENTION_TILE_H

#include "backend/cpu/lowerings.h"

/* output[column] = output[column] * factors + the sum over i of matrix[i][column] * panel[i] */
struct panel_product {
    struct matrix matrix;
    const float *panel;
    const float *factors; /* a row; if NULL, the output is only written */
    float *output;
    int vectors; /* in a row: 1 .. tile_vectors */
    /* Optional: as many elements as the matrix has, to prefetch meanwhile. */
    const float *next;
};

/* One block of keys. Its scores become exp(score + bias - largest), where `largest` has first
 * risen to include them. `factors` gets what that does to earlier weights. */
struct panel_softmax {
    float *scores;
    const float *biases; /* a panel; or NULL */
    bool drops_hidden;   /* a bias of minus infinity hides even a NaN */
    int64_t keys;
    int vectors;
    float *largest, *totals, *factors; /* a row each; `largest` starts finite */
    /* In the place of biases: query q sees key k if k - q is from `least` to `most`. */
    bool has_window;
    int32_t least, most;
};

struct attention_kernels {
    void (*multiply)(const struct panel_product *product);
    void (*soften)(const struct panel_softmax *softmax);
};

ISA_TABLES(attention_kernels)

#endif
