/* RotaryEmbedding, on heads as they lie. */
#include "ops/nn/rotary.h"

#include <string.h>

#include "backend/cpu/elementwise/loops.h"
#include "backend/cpu/elementwise/plans.h"
#include "backend/cpu/movement/convert.h"

enum {
    /* Up to this, a row of half-precision angles is widened as it is needed. */
    MOST_HALF_PAIRS = 256
};

struct head_strides {
    int64_t item, head, token;
};

struct rotary_args {
    const struct typed_loops *loops;
    const struct convert_kernels *conversions;
    frl_dtype angles; /* how both tables are stored */
    struct rotary_geometry geometry;
    struct view positions; /* without its data */
    struct head_strides input, output;
    int64_t tasks;
};

static struct view positions_of(const struct step_call *call)
{
    struct view positions = ((const struct rotary_args *)call->args)->positions;

    positions.data = call->inputs[ROTARY_POSITIONS];
    return positions;
}

static const float *angles_at(const struct step_call *call, size_t table, int64_t row, float *place)
{
    const struct rotary_args *args = call->args;
    const int64_t pairs = args->geometry.pairs;

    if (args->angles == FRL_FLOAT32)
        return (const float *)call->inputs[table] + row * pairs;
    args->conversions->widen(args->angles, (const uint16_t *)call->inputs[table] + row * pairs,
                             place, pairs);
    return place;
}

static void rotary_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct rotary_args *args = call->args;
    const struct heads *heads = &args->geometry.heads;
    const struct view positions = positions_of(call);
    const int64_t pairs = args->geometry.pairs, tokens = heads->batch * heads->length;
    const int64_t end = share_start(tokens, args->tasks, task + 1);
    float cosines[MOST_HALF_PAIRS], sines[MOST_HALF_PAIRS];

    for (int64_t i = share_start(tokens, args->tasks, task); i < end; i++) {
        const int64_t item = floor_div(i, heads->length), token = i - item * heads->length;
        const int64_t row = rotary_cache_row(&args->geometry, &positions, item, token);
        const struct rotation rotation = {
            .input = (const float *)call->inputs[ROTARY_INPUT] + item * args->input.item +
                     token * args->input.token,
            .cosines = angles_at(call, ROTARY_COSINES, row, cosines),
            .sines = angles_at(call, ROTARY_SINES, row, sines),
            .output =
                (float *)call->outputs[0] + item * args->output.item + token * args->output.token,
            .count = heads->count,
            .pairs = pairs,
            .input_stride = args->input.head,
            .output_stride = args->output.head,
            .interleaved = args->geometry.interleaved,
        };

        args->loops->rotate(&rotation);
        for (int64_t head = 0; 2 * pairs < heads->size && head < heads->count; head++)
            memcpy(rotation.output + head * rotation.output_stride + 2 * pairs,
                   rotation.input + head * rotation.input_stride + 2 * pairs,
                   (size_t)(heads->size - 2 * pairs) * sizeof(float));
    }
}

static frl_status run_rotary(const struct step_call *call)
{
    const struct rotary_args *args = call->args;
    const struct view positions = positions_of(call);

    FRL_TRY(rotary_check_positions(&args->geometry, &positions));
    pool_for(call->pool, args->tasks, rotary_task, call);
    return FRL_OK;
}

static struct head_strides strides_of(const struct heads *heads, const struct layout *layout)
{
    const int64_t *strides = layout->strides;

    return heads->packed ? (struct head_strides){strides[0], heads->size, strides[1]}
                         : (struct head_strides){strides[0], strides[1], strides[2]};
}

frl_status cpu_plan_rotary(struct step_request *request)
{
    const double work_per_element = 20;
    const struct op_call *call = request->call;
    const struct shape *shape = &call->outputs[0].shape;
    struct rotary_args args = {typed_loops_of(request->backend),
                               convert_kernels_of(request->backend),
                               .positions = call->inputs[ROTARY_POSITIONS]};
    const struct heads *heads = &args.geometry.heads;

    if (!is_float32_call(request))
        return FRL_OK;
    FRL_TRY(rotary_resolve(call, &args.geometry));
    FRL_TRY(cpu_use_rows(request, ROTARY_INPUT));
    FRL_TRY(step_use_row_major(request, ROTARY_POSITIONS));
    args.angles = args.geometry.pairs <= MOST_HALF_PAIRS ? request->inputs[ROTARY_COSINES].stored
                                                         : FRL_FLOAT32;
    for (size_t i = ROTARY_COSINES; i <= ROTARY_SINES; i++)
        FRL_TRY(request->use_input(
            request, i, &(struct operand){args.angles, layout_row_major(&call->inputs[i].shape)}));
    const struct layout alike = layout_like(shape, &request->inputs[ROTARY_INPUT].layout);

    if (alike.strides[shape->rank - 1] == 1)
        request->outputs[0].layout = alike;
    args.input = strides_of(heads, &request->inputs[ROTARY_INPUT].layout);
    args.output = strides_of(heads, &request->outputs[0].layout);
    args.tasks = cpu_task_count(request->threads, heads->batch * heads->length,
                                work_per_element * (double)shape_count(shape));
    return step_accept(request, "rotary", run_rotary, &args, sizeof args);
}
