/* MaxPool with its indices, channels-last, a pixel at a time. */
#include "backend/cpu/conv/plans.h"
#include "backend/cpu/conv/pooling/fold_taps.h"
#include "ops/core/pooling.h"

struct search_args {
    const struct fold_taps_kernels *kernels;
    struct window window;
    bool is_column_major;
    int64_t channels, input_size, output_size;
    int64_t pixels, tasks, most_taps;
};

static void search_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct search_args *args = call->args;
    const int64_t channels = args->channels, end = share_start(args->pixels, args->tasks, task + 1);
    struct indexed_tap *taps = (struct indexed_tap *)call->scratch + worker * args->most_taps;

    for (int64_t pixel = share_start(args->pixels, args->tasks, task); pixel < end; pixel++) {
        const int64_t image = floor_div(pixel, args->output_size),
                      first = image * channels * args->input_size;
        struct tap_cursor tap;
        int64_t count = 0;

        for (bool more = tap_first(&tap, &args->window, pixel - image * args->output_size); more;
             more = tap_next(&tap)) {
            const int64_t at = tap.input_offset;

            taps[count++] = (struct indexed_tap){
                at * channels,
                (int32_t)(args->is_column_major ? pooling_column_major(&args->window, at) : at)};
        }
        args->kernels->search(
            &(struct maximum_search){.input = (const float *)call->inputs[0] + first,
                                     .taps = taps,
                                     .tap_count = count,
                                     .channels = channels,
                                     .first_index = first,
                                     .channel_size = args->input_size,
                                     .output = (float *)call->outputs[0] + pixel * channels,
                                     .indices = (int64_t *)call->outputs[1] + pixel * channels});
    }
}

static frl_status run_search(const struct step_call *call)
{
    pool_for(call->pool, ((const struct search_args *)call->args)->tasks, search_task, call);
    return FRL_OK;
}

frl_status cpu_plan_pooling_with_indices(struct step_request *request, const struct window *window)
{
    const double work_per_tap = 16;
    const struct shape *input = &request->call->inputs[0].shape,
                       *output = &request->call->outputs[0].shape;
    struct search_args args = {
        .kernels = fold_taps_kernels_of(request->backend),
        .window = *window,
        .is_column_major =
            ((const struct pooling_params *)request->node->params)->column_major_indices,
        .channels = input->dims[1],
        .input_size = shape_span(input, 2, input->rank),
        .output_size = shape_span(output, 2, output->rank),
        .pixels = shape_count(output) / input->dims[1],
        .most_taps = 1};

    if (args.input_size > INT32_MAX)
        return FRL_OK;
    for (int i = 0; i < window->rank; i++)
        args.most_taps *= min64(window->axes[i].kernel, window->axes[i].input);
    /* Listing a tap costs as much as comparing several channels. */
    const int64_t for_each_tap = shape_count(output) + 16 * args.pixels;

    args.tasks = cpu_task_count(request->threads, args.pixels,
                                work_per_tap * (double)for_each_tap * (double)args.most_taps);
    args.most_taps = round_up(args.most_taps, MEMORY_ALIGNMENT / sizeof(struct indexed_tap));
    request->scratch_bytes =
        (size_t)(request->threads * args.most_taps) * sizeof(struct indexed_tap);
    request->outputs[0].layout = request->outputs[1].layout = layout_channels_last(output);
    FRL_TRY(step_use_as(request, 0, layout_channels_last(input)));
    return step_accept(request, "pool_indices", run_search, &args, sizeof args);
}
