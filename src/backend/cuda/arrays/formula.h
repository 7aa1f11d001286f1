/* Formulas: a few element-wise instructions over arrays that broadcast to the result. */
#ifndef FRL_BACKEND_CUDA_ARRAYS_FORMULA_H
#define FRL_BACKEND_CUDA_ARRAYS_FORMULA_H

#include "backend/cuda/arrays/launches.h"

struct formula {
    frl_dtype working; /* float32, float64 or int64 */
    /* The result, which may also be an input, then `input_count` more. */
    struct array arrays[GPU_OPERANDS];
    int input_count;
    int count;
    struct element_instruction instructions[GPU_INSTRUCTIONS];
};

/* Returns its register; or FROM_ALPHA, which by default is 0, if it is left out. */
int formula_take(struct formula *formula, struct array input);

static inline void formula_append(struct formula *formula, struct element_instruction instruction)
{
    formula->instructions[formula->count++] = instruction;
}

frl_status add_formula(struct step_request *request, const struct formula *formula);

/* An input whose value is `row_step` * row + `column_step` * column. */
static inline struct array array_of_positions(int64_t rows, int64_t columns, int64_t row_step,
                                              int64_t column_step)
{
    return (struct array){.shape = {2, {rows, columns}}, .layout.strides = {row_step, column_step}};
}

/* The working type that holds all of `dtypes`. */
static inline frl_dtype working_for(uint64_t dtypes)
{
    if (!(dtypes & ~(GPU_FLOATS | DTYPE_BIT(FRL_BOOL))))
        return FRL_FLOAT32;
    return dtypes & DTYPES_FLOAT ? FRL_FLOAT64 : FRL_INT64;
}

#endif
