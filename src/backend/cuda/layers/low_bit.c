/* MatMulNBits and MatMulBnb4 on the GPU. The weights stay in their codes. A few rows are multiplied
 * by those; for more, they are decoded into scratch memory for an ordinary product. */
#include "backend/cuda/kernels/layers/low_bit.h"

#include <string.h>

#include "backend/cuda/blas.h"
#include "backend/cuda/layers/layers.h"
#include "ops/quantize/low_bit_matmul.h"

struct low_bit_step {
    struct low_bit_arguments arguments;
    frl_dtype stored;
    struct blas_product product;
    int64_t decoded_offset;
};

static frl_status describe_bad_group(const int64_t *figures)
{
    return low_bit_refuse_group(figures[0], figures[1]);
}

static struct low_bit_arguments with_inputs(const struct step_call *call)
{
    struct low_bit_arguments arguments = ((const struct low_bit_step *)call->args)->arguments;

    arguments.input = call->inputs[NBITS_A];
    arguments.codes = call->inputs[NBITS_CODES];
    arguments.scales = call->inputs[NBITS_SCALES];
    if (!arguments.has_levels) {
        arguments.zeros = call->inputs[NBITS_ZEROS];
        arguments.groups = call->inputs[NBITS_GROUPS];
        arguments.bias = call->inputs[NBITS_BIAS];
    }
    return arguments;
}

static frl_status run_rows(const struct step_call *call)
{
    const struct low_bit_step *step = call->args;
    struct low_bit_arguments arguments = with_inputs(call);

    arguments.output = call->outputs[0];
    return step_launch(call, kernel_for(KERNEL_low_bit_rows_f32, step->stored),
                       arguments.n * ceil_div(arguments.rows, LOW_BIT_ROWS) * GPU_WARP, &arguments);
}

static frl_status run_decoded(const struct step_call *call)
{
    const struct low_bit_step *step = call->args;
    struct low_bit_arguments arguments = with_inputs(call);

    if (arguments.groups)
        FRL_TRY(step_prepare_fault(call, describe_bad_group, &arguments.report));
    arguments.output = scratch_at(call, step->decoded_offset);
    FRL_TRY(step_launch(call, kernel_for(KERNEL_low_bit_decode_f32, step->stored),
                        arguments.n * ceil_div(arguments.k, LOW_BIT_UNIT), &arguments));
    FRL_TRY(blas_multiply(call, &step->product,
                          (struct blas_operands){.left = arguments.input,
                                                 .right = arguments.output,
                                                 .output = call->outputs[0]}));
    return run_epilogue(call, step->stored,
                        (struct epilogue_arguments){.bias = arguments.bias,
                                                    .count = arguments.rows * arguments.n,
                                                    .columns = arguments.n});
}

static frl_status accept_decoded(struct step_request *request, struct low_bit_step *step)
{
    const struct low_bit_arguments *arguments = &step->arguments;

    FRL_TRY(blas_choose(request,
                        &(struct blas_problem){.stored = step->stored,
                                               .rows = arguments->rows,
                                               .columns = arguments->n,
                                               .depth = arguments->k,
                                               .left_stride = arguments->k,
                                               .alignment = OPERAND_ALIGNMENT,
                                               .right_is_transposed = true,
                                               .batch = 1,
                                               .epilogue = CUBLASLT_EPILOGUE_DEFAULT},
                        &step->product));
    step->decoded_offset = scratch_part(request, arguments->n * arguments->k, step->stored);
    return step_accept(request, "low_bit_decoded", run_decoded, step, sizeof *step);
}

frl_status gpu_plan_low_bit(struct step_request *request)
{
    /* Past this, decoding the weights once is cheaper than for every few rows. */
    const int64_t most_rows = 2 * (int64_t)LOW_BIT_ROWS;
    const struct op_call *call = request->call;
    const struct low_bit_params *params = call->params;
    struct low_bit_step step = {
        .arguments = {.rows = shape_count(&call->outputs[0].shape) / params->n,
                      .n = params->n,
                      .k = params->k,
                      .blocks = ceil_div(params->k, params->block_size),
                      .bits = params->bits,
                      .block_shift = __builtin_ctzll((uint64_t)params->block_size),
                      .has_levels = params->levels != NULL,
                      .transposed = params->transposed},
        .stored = working_dtype(request->precision, call->inputs[NBITS_A].dtype),
    };

    for (size_t i = 0; i < call->input_count; i++) {
        if (i == NBITS_A || i == NBITS_BIAS)
            FRL_TRY(use_stored(request, i, step.stored, layout_row_major(&call->inputs[i].shape)));
        else
            FRL_TRY(use_dense(request, i));
    }
    request->outputs[0].stored = step.stored;
    step.arguments.scale_dtype = request->inputs[NBITS_SCALES].stored;
    if (params->levels)
        memcpy(step.arguments.levels, params->levels, sizeof step.arguments.levels);
    else
        step.arguments.zero_dtype = request->inputs[NBITS_ZEROS].stored;
    if (params->levels || op_has_input(call, NBITS_GROUPS) || params->k % LOW_BIT_UNIT != 0 ||
        step.arguments.rows > most_rows)
        return accept_decoded(request, &step);
    return step_accept(request, "low_bit_rows", run_rows, &step, sizeof step);
}
