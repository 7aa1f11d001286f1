/* MaxPool of bytes, channels-last. The compiler's vectors are wide enough for it. */
#include <string.h>

#include "backend/cpu/lowerings.h"
#include "ops/quantize/codes.h"

struct pooling_args {
    struct window_axis down, across;
    int64_t channels, rows, tasks;
    uint8_t flip; /* makes signed bytes compare as unsigned */
};

static void keep_larger(uint8_t *restrict largest, const uint8_t *restrict pixel, int64_t count,
                        uint8_t flip)
{
    for (int64_t i = 0; i < count; i++) {
        uint8_t a = largest[i] ^ flip, b = pixel[i] ^ flip;

        largest[i] = (uint8_t)((a > b ? a : b) ^ flip);
    }
}

/* Takes the largest of the window's rows first, into `merged`. */
static void pool_row(const struct step_call *call, int64_t index, uint8_t *merged)
{
    const struct pooling_args *args = call->args;
    const struct window_axis *down = &args->down, *across = &args->across;
    const int64_t channels = args->channels, length = across->input * channels;
    const int64_t top =
        index / down->output * down->input + index % down->output * down->stride - down->pad_before;
    const struct tap_range rows = window_taps(down, index % down->output);
    uint8_t *output = (uint8_t *)call->outputs[0] + index * across->output * channels;

    memset(merged, args->flip, (size_t)length);
    memset(output, args->flip, (size_t)(across->output * channels));
    for (int64_t tap = rows.first; tap < rows.end; tap++)
        keep_larger(merged,
                    (const uint8_t *)call->inputs[0] + (top + tap * down->dilation) * length,
                    length, args->flip);
    for (int64_t x = 0; x < across->output; x++) {
        for (int64_t tap = 0, at = x * across->stride - across->pad_before; tap < across->kernel;
             tap++, at += across->dilation) {
            if (at >= 0 && at < across->input)
                keep_larger(output + x * channels, merged + at * channels, channels, args->flip);
        }
    }
}

static void pooling_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct pooling_args *args = call->args;
    int64_t end = share_start(args->rows, args->tasks, task + 1);

    for (int64_t index = share_start(args->rows, args->tasks, task); index < end; index++)
        pool_row(call, index,
                 (uint8_t *)call->scratch + worker * args->across.input * args->channels);
}

static frl_status run_pooling(const struct step_call *call)
{
    pool_for(call->pool, ((const struct pooling_args *)call->args)->tasks, pooling_task, call);
    return FRL_OK;
}

frl_status cpu_plan_byte_pooling(struct step_request *request, const struct window *window)
{
    const double work_per_tap = 4;
    const struct view *input = request->call->inputs;
    const struct shape *output = &request->call->outputs[0].shape;
    struct pooling_args args = {window_axis_of(window, 2, 0), window_axis_of(window, 2, 1),
                                input->shape.dims[1],
                                .flip = input->dtype == FRL_INT8 ? SIGN_BIT : 0};

    if (!dtype_in(input->dtype, DTYPES_BYTE))
        return FRL_OK;
    args.rows = output->dims[0] * args.down.output;
    args.tasks = cpu_task_count(request->threads, args.rows,
                                work_per_tap * (double)shape_count(output) *
                                    (double)(args.down.kernel + args.across.kernel));
    request->scratch_bytes = (size_t)(request->threads * args.across.input * args.channels);
    request->outputs[0].layout = layout_channels_last(output);
    FRL_TRY(step_use_as(request, 0, layout_channels_last(&input->shape)));
    return step_accept(request, "pool_int8", run_pooling, &args, sizeof args);
}
