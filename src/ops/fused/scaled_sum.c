/* ScaledSum: alpha * product + beta * addend, which ends a Gemm whose type is not known at load.
 * A Mul could not take the factors, as they are real even where the tensors are integers. */
#include "ops/arguments.h"
#include "ops/core/matmul.h"

static frl_status scaled_sum_shape(const struct op_call *call)
{
    const struct shape *product = &call->inputs[0].shape, *addend = &call->inputs[1].shape;

    OP_CHECK(shape_broadcasts_to(addend, product), "C, %s, does not broadcast to %s",
             shape_format(addend).text, shape_format(product).text);
    return op_shape_like_input(call);
}

static frl_status scaled_sum_run(const struct op_call *call)
{
    const struct gemm_params *gemm = call->params;
    const struct view *product = &call->inputs[0], *addend = &call->inputs[1];
    const frl_dtype dtype = product->dtype;
    const double alpha = gemm->alpha, beta = gemm->beta;
    const double nothing = 0; /* its bytes are a zero of every type */
    const void *terms = op_has_input(call, 1) ? addend->data : &nothing;
    struct walk walk = walk_start(&product->shape);

    walk_add(&walk, &product->shape, NULL);
    walk_add(&walk, &addend->shape, NULL);
    walk_simplify(&walk);
    for (int64_t row = 0, length = walk_length(&walk); row < walk_rows(&walk); row++) {
        const int64_t step = walk_step(&walk, 1);
        int64_t at[WALK_MAX_OPERANDS];

        walk_offsets(&walk, row, at);
        for (int64_t i = 0; dtype == FRL_FLOAT32 && i < length; i++)
            ((float *)call->outputs[0].data)[at[0] + i] =
                (float)(alpha * ((const float *)product->data)[at[0] + i] +
                        beta * ((const float *)terms)[at[1] + i * step]);
        for (int64_t i = 0; dtype != FRL_FLOAT32 && i < length; i++)
            element_set(dtype, call->outputs[0].data, at[0] + i,
                        alpha * element_get(dtype, product->data, at[0] + i) +
                            beta * element_get(dtype, terms, at[1] + i * step));
    }
    return FRL_OK;
}

const struct op op_scaled_sum = {
    .name = "ScaledSum",
    .domain = FUSED_DOMAIN,
    .min_inputs = 1,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER,
    .same_type = INPUT_BIT(1),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct gemm_params),
    .parse = gemm_parse,
    .shape = scaled_sum_shape,
    .run = scaled_sum_run,
};
