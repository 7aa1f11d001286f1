/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear, with the CPU's bits. */
#include "backend/cuda/arrays/arrays.h"
#include "backend/cuda/arrays/fold.h"
#include "backend/cuda/arrays/formula.h"
#include "ops/quantize/linear.h"

/* The output, the input, the scale and the zero point. */
enum {
    LINEAR_ARRAYS = 4
};

static frl_status add_linear(struct step_request *request, bool quantizes,
                             const struct array *arrays)
{
    struct formula formula = {FRL_FLOAT32, {arrays[0]}};
    int input = formula_take(&formula, arrays[1]);
    int scale = formula_take(&formula, arrays[2]);
    int zero = formula_take(&formula, arrays[3]);

    if (quantizes) {
        formula_append(&formula, (struct element_instruction){SCALAR_DIV, input, scale});
        formula_append(&formula,
                       (struct element_instruction){ELEMENT_ADD_ZERO_POINT, FROM_PREVIOUS, zero});
    } else {
        formula_append(&formula, (struct element_instruction){SCALAR_SUB, input, zero});
        formula_append(&formula, (struct element_instruction){SCALAR_MUL, FROM_PREVIOUS, scale});
    }
    return add_formula(request, &formula);
}

/* `count` blocks of `size` elements, from the block `first` on, with the axis split in two. */
static frl_status add_blocks(struct step_request *request, bool quantizes,
                             const struct array *arrays, int axis, struct row_range blocks,
                             int64_t size)
{
    const int64_t block_size = ((const struct linear_params *)request->call->params)->block_size;
    struct array parts[LINEAR_ARRAYS] = {0};

    if (blocks.first == blocks.end || size == 0)
        return FRL_OK;
    for (int i = 0; i < LINEAR_ARRAYS && arrays[i].stored; i++) {
        int64_t start = blocks.first * (i < 2 ? block_size : 1);

        parts[i] = array_advanced(arrays[i], start * arrays[i].layout.strides[axis]);
        parts[i].shape.dims[axis] = (blocks.end - blocks.first) * (i < 2 ? size : 1);
        parts[i] = array_split(parts[i], axis, blocks.end - blocks.first);
    }
    return add_linear(request, quantizes, parts);
}

static bool is_for_gpu(const struct op_call *call, bool quantizes)
{
    const struct linear_params *params = call->params;
    const frl_dtype division = params->precision ? params->precision : call->inputs[1].dtype;
    const uint64_t dtypes = DTYPE_BIT(call->inputs[0].dtype) | DTYPE_BIT(call->inputs[1].dtype) |
                            DTYPE_BIT(call->outputs[0].dtype);

    return !(dtypes & ~GPU_REALS) && !(quantizes && dtype_in(division, DTYPES_HALF)) &&
           call->inputs[0].shape.rank < MAX_RANK;
}

static frl_status plan_linear(struct step_request *request, bool quantizes)
{
    const struct linear_params *params = request->call->params;
    const struct shape *input = &request->call->inputs[0].shape;
    struct array arrays[LINEAR_ARRAYS];
    int axis = 0;

    if (!is_for_gpu(request->call, quantizes))
        return FRL_OK;
    for (size_t i = 1; i < LINEAR_ARRAYS; i++)
        FRL_TRY(array_of_input(request, i - 1, &arrays[i]));
    request->outputs[0].layout = layout_like(input, &arrays[1].layout);
    arrays[0] = array_of_output(request, 0);
    const bool varies = shape_count(&arrays[2].shape) > 1;

    if (varies)
        FRL_TRY(shape_axis(params->axis, input->rank, &axis));
    if (varies && params->block_size) {
        int64_t full = input->dims[axis] / params->block_size;

        FRL_TRY(add_blocks(request, quantizes, arrays, axis, (struct row_range){0, full},
                           params->block_size));
        FRL_TRY(add_blocks(request, quantizes, arrays, axis, (struct row_range){full, full + 1},
                           input->dims[axis] % params->block_size));
    } else {
        for (int i = 2; varies && i < LINEAR_ARRAYS && arrays[i].stored; i++)
            arrays[i] = array_extended(arrays[i], input->rank - axis);
        FRL_TRY(add_linear(request, quantizes, arrays));
    }
    return accept_launches(request, quantizes ? "quantize" : "dequantize");
}

frl_status gpu_plan_quantize(struct step_request *request)
{
    return plan_linear(request, true);
}

frl_status gpu_plan_dequantize(struct step_request *request)
{
    return plan_linear(request, false);
}

frl_status gpu_plan_dynamic_quantize(struct step_request *request)
{
    struct array arrays[LINEAR_ARRAYS] = {[2] = array_of_output(request, 1),
                                          array_of_output(request, 2)};

    FRL_TRY(array_of_input(request, 0, &arrays[1]));
    request->outputs[0].layout = layout_like(&arrays[1].shape, &arrays[1].layout);
    arrays[0] = array_of_output(request, 0);
    const struct folding range = {
        {FOLD_RANGE, END_AFFINE},
        ~0U,
        {[FOLD_INPUT] = arrays[1], [FOLD_OUTPUT] = arrays[2], [FOLD_STATISTIC] = arrays[3]}};

    FRL_TRY(add_fold(request, &range));
    FRL_TRY(add_linear(request, true, arrays));
    return accept_launches(request, "quantize");
}
