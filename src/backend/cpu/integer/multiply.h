/* Products of rows of unsigned bytes with packed integer weights. */
#ifndef FRL_BACKEND_CPU_INTEGER_MULTIPLY_H
#define FRL_BACKEND_CPU_INTEGER_MULTIPLY_H

#include "backend/cpu/integer/sums.h"
#include "backend/cpu/integer/weights.h"

struct integer_matrix {
    const struct integer_weights *weights;
    const uint32_t *zeros; /* by column: its zero point less its center; NULL if all are 0 */
};

/* `zeros` are the zero points. They are changed, and must last as long as the result. */
struct integer_matrix integer_matrix_of(const struct integer_weights *weights, uint32_t *zeros);

/* The same of a constant. `form` needs only the details that tell how that lies. */
frl_status integer_matrix_pack(struct lowering *lowering, const struct constant *weights,
                               struct weight_form form, uint32_t *zeros,
                               struct integer_matrix *out);

/* Adds to `offsets` the terms of (input - zero) * (weight - its zero point) that are the same for
 * every row, for `count` columns from `first` on. The inputs' padding must be `zero`. */
void integer_add_zero_terms(const struct integer_matrix *matrix, uint32_t zero, int64_t first,
                            int64_t count, uint32_t *restrict offsets);

/* What a tile needs of one panel. */
struct integer_panel {
    const struct integer_kernels *kernels;
    const float *weights;
    struct panel_runs runs;
    const uint32_t *zeros;
};

/* The one that starts at `column` of `group`. */
struct integer_panel integer_panel_at(const struct integer_matrix *matrix, int64_t group,
                                      int64_t column);

/* Leaves the other terms in the tile's output. */
void integer_sum_tile(const struct integer_panel *panel, const struct gemm_tile *tile);

struct integer_job {
    struct gemm_job gemm; /* first, for integer_multiply_stack */
    struct integer_matrix matrix;
    const struct sum_kernels *kernels;
    struct integer_epilogue epilogue;
};

/* The multiply_stack of an integer job's plan. */
void integer_multiply_stack(const struct gemm_job *job, const struct tile_stack *stack);

#endif
