/* RNN, GRU and LSTM on the GPU: one product for the inputs of all steps, and then a kernel for each
 * step. The state stays in float32 whatever the precision. */
#include "backend/cuda/kernels/layers/recurrent.h"

#include <string.h>

#include "backend/cuda/blas.h"
#include "backend/cuda/layers/layers.h"
#include "ops/recurrent/layer.h"

enum {
    STATE_H,
    STATE_NEXT_H,
    STATE_C,
    STATE_RESET_H,
    STATE_COUNT
};

struct recurrent_step {
    struct recurrent_arguments arguments;
    struct blas_product projection;
    int64_t projected_offset, states_offset;
    size_t output_count;
    bool resets_first;
};

static frl_status describe_bad_length(const int64_t *figures)
{
    return layer_refuse_length(figures[0], figures[1]);
}

static struct recurrent_arguments with_addresses(const struct step_call *call)
{
    const struct recurrent_step *step = call->args;
    struct recurrent_arguments arguments = step->arguments;
    float *states = scratch_at(call, step->states_offset);
    int64_t size = arguments.directions * arguments.batch * arguments.hidden;

    arguments.projected.data = scratch_at(call, step->projected_offset);
    arguments.recurrence.data = call->inputs[LAYER_R];
    arguments.bias.data = call->inputs[LAYER_B];
    arguments.lengths.data = call->inputs[LAYER_LENGTHS];
    arguments.initial_h.data = call->inputs[LAYER_INITIAL_H];
    if (arguments.cell == CELL_LSTM) {
        arguments.initial_c.data = call->inputs[LAYER_INITIAL_C];
        arguments.peepholes.data = call->inputs[LAYER_PEEPHOLES];
    }
    arguments.y.data = call->outputs[LAYER_Y];
    arguments.final_h.data =
        step->output_count > LAYER_FINAL_H ? call->outputs[LAYER_FINAL_H] : NULL;
    arguments.final_c.data =
        step->output_count > LAYER_FINAL_C ? call->outputs[LAYER_FINAL_C] : NULL;
    arguments.h = states + STATE_H * size;
    arguments.next_h = states + STATE_NEXT_H * size;
    arguments.c = states + STATE_C * size;
    arguments.reset_h = step->resets_first ? states + STATE_RESET_H * size : NULL;
    return arguments;
}

static frl_status run_recurrent(const struct step_call *call)
{
    const struct recurrent_step *step = call->args;
    struct recurrent_arguments arguments = with_addresses(call);
    const enum gpu_kernel kernel =
        kernel_for(KERNEL_recurrent_step_f32, arguments.recurrence.dtype);
    const int64_t units = arguments.directions * arguments.hidden;
    const int64_t threads = units * ceil_div(arguments.batch, arguments.tile) * GPU_WARP;

    if (arguments.lengths.data)
        FRL_TRY(step_prepare_fault(call, describe_bad_length, &arguments.report));
    FRL_TRY(blas_multiply(call, &step->projection,
                          (struct blas_operands){.left = call->inputs[LAYER_X],
                                                 .right = call->inputs[LAYER_W],
                                                 .output = arguments.projected.data}));
    FRL_TRY(step_launch(call, KERNEL_recurrent_start, units * arguments.batch, &arguments));
    for (; arguments.step < arguments.steps; arguments.step++) {
        float *written = arguments.next_h;

        arguments.resets_only = true;
        if (step->resets_first)
            FRL_TRY(step_launch(call, kernel, threads, &arguments));
        arguments.resets_only = false;
        FRL_TRY(step_launch(call, kernel, threads, &arguments));
        arguments.next_h = arguments.h;
        arguments.h = written;
    }
    return FRL_OK;
}

/* The weights are not packed, since exporters often compute them. So W is converted in each run,
 * which only a long input pays for. */
static frl_status plan_projection(struct step_request *request, struct recurrent_step *step)
{
    const int64_t fewest_rows_to_convert = 128;
    const struct recurrent_arguments *arguments = &step->arguments;
    const struct view *inputs = request->call->inputs;
    const int64_t rows = arguments->steps * arguments->batch;
    const frl_dtype dtype = inputs[LAYER_X].dtype;
    struct blas_problem problem = {
        .stored = rows < fewest_rows_to_convert ? dtype : working_dtype(request->precision, dtype),
        .rows = rows,
        .columns = shape_span(&inputs[LAYER_W].shape, 0, 2),
        .depth = inputs[LAYER_X].shape.dims[2],
        .left_stride = inputs[LAYER_X].shape.dims[2],
        .alignment = OPERAND_ALIGNMENT,
        .right_is_transposed = true,
        .batch = 1,
        .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
    };

    for (size_t i = LAYER_X; i <= LAYER_W; i++)
        FRL_TRY(use_stored(request, i, problem.stored, layout_row_major(&inputs[i].shape)));
    FRL_TRY(blas_choose(request, &problem, &step->projection));
    step->projected_offset = scratch_part(request, rows * problem.columns, problem.stored);
    step->arguments.projected.dtype = problem.stored;
    return FRL_OK;
}

static frl_status use_arrays(struct step_request *request, struct recurrent_arguments *arguments)
{
    struct recurrent_array *const arrays[] = {
        [LAYER_R] = &arguments->recurrence,        [LAYER_B] = &arguments->bias,
        [LAYER_LENGTHS] = &arguments->lengths,     [LAYER_INITIAL_H] = &arguments->initial_h,
        [LAYER_INITIAL_C] = &arguments->initial_c, [LAYER_PEEPHOLES] = &arguments->peepholes,
    };
    const frl_dtype dtype = request->call->inputs[LAYER_X].dtype;

    for (size_t i = LAYER_R; i < request->call->input_count; i++) {
        FRL_TRY(use_dense(request, i));
        arrays[i]->dtype = request->inputs[i].stored;
    }
    arguments->y.dtype = request->outputs[LAYER_Y].stored =
        working_dtype(request->precision, dtype);
    /* Each row has its directions side by side, which is how the next layer wants them. */
    if (!arguments->batch_first)
        request->outputs[LAYER_Y].layout =
            layout_in_order(&request->call->outputs[LAYER_Y].shape, (const int[]){0, 2, 1, 3});
    arguments->final_h.dtype = arguments->final_c.dtype = dtype;
    return FRL_OK;
}

frl_status gpu_plan_recurrent(struct step_request *request)
{
    const struct layer_params *layer = request->call->params;
    const struct layer_sizes sizes = layer_sizes_of(request->call);
    struct recurrent_step step = {
        .arguments = {.steps = sizes.steps,
                      .batch = sizes.batch,
                      .hidden = sizes.hidden,
                      .directions = layer->direction_count,
                      .gate_count = layer->gate_count,
                      .tile = sizes.batch < RECURRENT_TILE ? 1 : RECURRENT_TILE,
                      .cell = layer->cell,
                      .ends_reversed = layer->ends_reversed,
                      .batch_first = layer->batch_first,
                      .input_forget = layer->input_forget,
                      .clip = layer->clip},
        .output_count = request->call->output_count,
        .resets_first = layer->cell == CELL_GRU && !layer->linear_before_reset,
    };

    if (!is_float_call(request))
        return FRL_OK;
    memcpy(step.arguments.activations, layer->activations, sizeof layer->activations);
    FRL_TRY(plan_projection(request, &step));
    FRL_TRY(use_arrays(request, &step.arguments));
    step.states_offset = scratch_part(
        request, STATE_COUNT * sizes.batch * sizes.hidden * layer->direction_count, FRL_FLOAT32);
    return step_accept(request, "recurrent", run_recurrent, &step, sizeof step);
}
