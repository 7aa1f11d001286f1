/* The kernels of linear models and support vector machines. */
#ifndef FRL_BACKEND_CPU_CLASSICAL_SCORES_H
#define FRL_BACKEND_CPU_CLASSICAL_SCORES_H

#include "backend/cpu/lowerings.h"

enum {
    /* More would fill enough of a product's tile. */
    MOST_DOTTED_SCORES = 4,
    PANEL_VECTORS = 32,
    COMPARED_ROWS = 8
};

struct dotted_scores {
    const float *input;   /* [rows][features] */
    const float *weights; /* [width][features] */
    float *output;        /* [rows][width] */
    int64_t rows, features, width;
};

/* factor * s + offset, where s is the dot product of a row and a vector, or their squared distance.
 * That is summed from differences: from the squared lengths, it would lose its digits far from 0.
 */
struct comparison {
    const float *input;  /* [rows][features] */
    const float *panels; /* [vectors / PANEL_VECTORS][features][PANEL_VECTORS] */
    float *output;       /* [rows][vectors] */
    int64_t rows, features, vectors;
    bool by_distance;
    float factor, offset;
};

struct score_kernels {
    void (*dot)(const struct dotted_scores *scores);
    void (*compare)(const struct comparison *comparison);
};

ISA_TABLES(score_kernels)

#endif
