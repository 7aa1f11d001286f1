/* The arguments of the kernels that work along lines: folds, scans, sorts and LRN. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARRAYS_FOLD_H
#define FRL_BACKEND_CUDA_KERNELS_ARRAYS_FOLD_H

#include "backend/cuda/kernels/arrays/operands.h"

/* What the two numbers of a state say of the elements that it has seen. */
enum fold_code {
    FOLD_SUM,
    FOLD_MAGNITUDES,
    FOLD_SQUARES,
    FOLD_PRODUCT,
    FOLD_MOMENTS,      /* the sums of the distances from the line's first element, and of squares */
    FOLD_EXTREME,      /* the winner, and its position */
    FOLD_EXPONENTIALS, /* the largest, and the sum of exp(x - largest) over the others */
    FOLD_RANGE,        /* the lowest and the highest, of a range that holds 0 */
};

/* What becomes of a line's state. */
enum fold_ending {
    END_STATE, /* it is stored, for another launch */
    /* One result for each line. */
    END_TOTAL,
    END_MEAN,
    END_ROOT,
    END_LOG,
    END_LOG_SUM_EXP,
    END_EXTREME,
    END_POSITION,
    END_AFFINE, /* DynamicQuantizeLinear's scale; its zero point is the first statistic */
    /* One for each element. */
    END_SOFTMAX,
    END_LOG_SOFTMAX,
    END_HARDMAX,
    END_UNIT_LENGTH,
    END_STANDARD,          /* the statistics are the mean and the inverse deviation */
    END_STANDARD_BY_SIGMA, /* with epsilon added to the deviation, not to the variance */
    END_FIRST_SWEEP = END_SOFTMAX
};

enum fold_operand {
    FOLD_INPUT,
    FOLD_OUTPUT,
    FOLD_SCALE,
    FOLD_BIAS,
    FOLD_STATISTIC,
    FOLD_SECOND_STATISTIC,
    FOLD_ARRAYS,
    FOLD_STATES_IN = FOLD_ARRAYS, /* [line, part, 2] */
    FOLD_STATES_OUT,
    FOLD_OPERANDS
};

struct fold_rule {
    enum fold_code code;
    enum fold_ending ending;
    bool smallest, last_of_equals; /* for FOLD_EXTREME */
    float epsilon;
};

/* Divides a number below 2^31 by `value`, as number * factor >> shift. */
struct gpu_divisor {
    uint32_t value, factor;
    int shift;
};

/* A block takes one part of GPU_BLOCK / lanes entries of `kept`. If lines lie side by side, then
 * neighbouring threads have neighbouring lines and `kept` counts packs; or else `reduced` does. */
struct fold_arguments {
    struct gpu_operands operands;
    struct gpu_nest kept, reduced;
    struct gpu_divisor columns; /* of `reduced`, if it is a short list or matrix; or else zeros */
    struct gpu_packing packing;
    struct fold_rule rule;
    bool side_by_side;
    int lanes;      /* the threads that share a line: a power of two */
    int64_t length; /* of a line, in elements */
    int64_t tiles;  /* the blocks for each part */
    int64_t parts;
    int64_t part_length; /* in entries of `reduced` */
    int64_t states_in;   /* for each line; 0 to fold the elements */
};

enum scan_operand {
    SCAN_INPUT,
    SCAN_OUTPUT,  /* left out to get the totals */
    SCAN_TOTALS,  /* [outer, chunks, inner] */
    SCAN_CARRIES, /* likewise: what comes before each chunk */
    SCAN_OPERANDS
};

/* A thread takes one chunk of a line of [outer, length, inner]. */
struct scan_arguments {
    struct gpu_operands operands;
    enum fold_code code; /* FOLD_SUM, FOLD_PRODUCT, or FOLD_EXPONENTIALS for their logarithm */
    bool exclusive, reverse;
    int64_t threads, length, inner, chunks, chunk_length;
};

enum sort_operand {
    SORT_INPUT,
    SORT_VALUES,
    SORT_POSITIONS, /* int64, in the layout of the values */
    SORT_RUNS_IN,   /* [line, run, min(k, span)] of struct sort_entry */
    SORT_RUNS_OUT,
    SORT_OPERANDS
};

enum {
    SORT_BLOCK_ENTRIES = 4 * GPU_BLOCK,
    SORT_FAN_IN = 8
};

/* The higher key comes first, and then the lower position. */
struct sort_entry {
    int64_t key, position;
};

/* A run is the best k of `span` neighbouring elements. The launch that leaves one run for each
 * line writes the values and positions in its place. */
struct sort_arguments {
    struct gpu_operands operands;
    struct gpu_nest lines;
    int64_t steps[2]; /* along a line of the input, and of the values */
    int64_t length, k;
    int64_t span; /* of the runs that sort_runs makes, or that merge_runs reads */
    int size;     /* of an element */
    bool is_real, smallest;
};

/* The operands are the output, the input, and in the nest only, the channel. */
struct lrn_arguments {
    struct gpu_operands operands;
    struct gpu_nest nest;
    int64_t channels, channel_stride, before, after;
    float gain, beta, bias;
};

#endif
