/* Packing the weights of a stacked depthwise layer, and cutting its output into runs. */
#include "backend/cpu/integer/depthwise/stacked.h"

#include "backend/cpu/integer/layer.h"

enum {
    /* A run's words stay in L1, and a band's rows in L2 while its chunks take turns. */
    MOST_RUN_PIXELS = 64,
    LONGEST_RUN_PIXELS = 1024,
    BAND_BYTES = 24 << 10
};

struct stacked_args {
    const struct cpu_backend *cpu;
    struct layer_finish finish;
    struct window_axis down, across;
    const int64_t *tap_offsets;
    int64_t taps, chunks;
    int64_t run_outputs, run_length, band_rows;
    int64_t rows, tasks;             /* the rows of all images */
    size_t list_bytes, thread_bytes; /* of the scratch memory, after the finish's */
};

struct stacked_job {
    const struct step_call *call;
    struct stacked_run run; /* what all have in common */
};

frl_status stacked_pack(struct lowering *lowering, const struct shape *shape,
                        struct lowered_layer *layer)
{
    const int64_t width = shape->dims[shape->rank - 1],
                  height = shape->rank == 4 ? shape->dims[2] : 1;
    const int64_t chunk = CHUNK_VECTORS * kernels_of(lowering->backend)->lanes,
                  taps = ceil_div(height, WORD_BYTES) * width;
    int8_t *weights = NULL;
    int32_t *sums = NULL;

    if (!cpu_of(lowering->backend)->integer->stacked_depthwise || height < 2 ||
        height > MOST_STACKED_ROWS)
        return FRL_OK;
    FRL_TRY(
        REGION_NEW(lowering->region, weights,
                   (ceil_div(layer->columns, STACKED_CHANNELS) * taps + 1) * STACKED_PIXEL_BYTES));
    FRL_TRY(REGION_NEW(lowering->region, sums, layer->columns));
    weights += -(uintptr_t)weights % MEMORY_ALIGNMENT;
    for (int64_t c = 0; c < layer->columns; c++) {
        for (int64_t at = 0; at < height * width; at++) {
            const float weight =
                layer->depthwise_weights[(c / chunk * height * width + at) * chunk + c % chunk];
            const int64_t row = at / width,
                          tap = c / STACKED_CHANNELS * taps + row / WORD_BYTES * width + at % width;

            if (weight < INT8_MIN || weight > INT8_MAX)
                return FRL_OK;
            weights[tap * STACKED_PIXEL_BYTES + stacked_place(c % STACKED_CHANNELS) * WORD_BYTES +
                    row % WORD_BYTES] = (int8_t)weight;
            sums[c] += (int32_t)weight;
        }
    }
    layer->stacked_weights = weights;
    layer->weight_sums = sums;
    return FRL_OK;
}

static void convolve_row(const struct stacked_job *job, struct stacked_run *run, int64_t row,
                         int64_t first_channel)
{
    const struct stacked_args *args = job->call->args;
    const struct window_axis *down = &args->down, *across = &args->across;
    const int64_t image = floor_div(row, down->output),
                  top = (row - image * down->output) * down->stride - down->pad_before;
    const uint8_t *input =
        (const uint8_t *)job->call->inputs[args->finish.layer->input] + first_channel;
    const uint8_t *rows[MOST_STACKED_ROWS];

    run->rows = rows;
    for (int64_t x = 0; x < across->output; x += args->run_outputs) {
        const int64_t left = x * across->stride - across->pad_before;

        run->outputs = min64(args->run_outputs, across->output - x);
        run->first_inside = clamp64(-left, 0, run->length);
        run->end_inside = clamp64(across->input - left, 0, run->length);
        for (int64_t i = 0; i < round_up(run->height, WORD_BYTES); i++) {
            const int64_t y = top + i * down->dilation;
            const bool is_inside =
                i < run->height && y >= 0 && y < down->input && left < across->input;

            rows[i] = is_inside
                          ? input + ((image * down->input + y) * across->input + max64(left, 0)) *
                                        run->pixel_bytes
                          : NULL;
        }
        run->output = (uint8_t *)job->call->outputs[0] +
                      (row * across->output + x) * run->pixel_bytes + first_channel;
        args->cpu->integer->stacked_depthwise(run);
    }
    run->rows = NULL;
}

static void stacked_task(const void *context, int64_t task, int worker)
{
    const struct stacked_job *job = context;
    const struct stacked_args *args = job->call->args;
    const int64_t end = share_start(args->rows, args->tasks, task + 1);
    struct stacked_run run = job->run;

    run.words = (char *)run.words + (size_t)worker * args->thread_bytes;
    for (int64_t band = share_start(args->rows, args->tasks, task); band < end;
         band += args->band_rows) {
        for (int64_t chunk = 0; chunk < args->chunks; chunk++) {
            run.channels = min64(STACKED_CHANNELS, run.pixel_bytes - chunk * STACKED_CHANNELS);
            run.weights = job->run.weights + chunk * args->taps * STACKED_PIXEL_BYTES;
            run.lists = job->run.lists + chunk;
            for (int64_t row = band; row < min64(band + args->band_rows, end); row++)
                convolve_row(job, &run, row, chunk * STACKED_CHANNELS);
        }
    }
}

static frl_status run_stacked(const struct step_call *call)
{
    const struct stacked_args *args = call->args;
    const struct lowered_layer *layer = args->finish.layer;
    const struct integer_epilogue e = layer_finish_bind(&args->finish, call, call->scratch);
    const uint8_t zero = layer_input_zero(&args->finish, call),
                  flip = args->finish.is_signed ? SIGN_BIT : 0;
    struct stacked_lists *lists = (void *)((char *)call->scratch + args->finish.scratch_bytes);
    const struct stacked_job job = {call,
                                    {.height = args->down.kernel,
                                     .length = args->run_length,
                                     .pixel_bytes = layer->columns,
                                     .zero = zero ^ flip,
                                     .flip = flip,
                                     .words = (char *)lists + args->list_bytes,
                                     .weights = layer->stacked_weights,
                                     .tap_offsets = args->tap_offsets,
                                     .taps = args->taps,
                                     .stride = args->across.stride,
                                     .lists = lists,
                                     .low = e.low,
                                     .high = e.high,
                                     .output_zero = e.output_zero}};

    lists[args->chunks - 1] = (struct stacked_lists){0};
    for (int64_t c = 0; c < layer->columns; c++) {
        struct stacked_lists *own = &lists[c / STACKED_CHANNELS];
        const int64_t place = stacked_place(c % STACKED_CHANNELS);

        own->offsets[place] = e.offsets[c] - zero * (uint32_t)layer->weight_sums[c];
        own->scales[place] = e.scales[c];
        own->biases[place] = e.biases[c];
    }
    pool_for(call->pool, args->tasks, stacked_task, &job);
    return FRL_OK;
}

frl_status stacked_plan(struct step_request *request, const struct window *window,
                        const struct layer_finish *finish)
{
    const double work_per_output = 12;
    const struct window_axis down = window_axis_of(window, 2, 0),
                             across = window_axis_of(window, 2, 1);
    const int64_t channels = finish->layer->columns, words = ceil_div(down.kernel, WORD_BYTES);
    const int64_t reach = (across.kernel - 1) * across.dilation + 1;
    struct stacked_args args = {cpu_of(request->backend),
                                *finish,
                                down,
                                across,
                                .taps = words * across.kernel,
                                .chunks = ceil_div(channels, STACKED_CHANNELS)};
    int64_t *offsets = NULL;

    if (!finish->layer->stacked_weights || finish->epilogue.output_kind != ELEMENTS_BYTES ||
        finish->epilogue.residual_kind || across.stride > reach ||
        words * reach > LONGEST_RUN_PIXELS / STACKED_PIXELS)
        return FRL_OK;
    const int64_t fitting =
        max64((MOST_RUN_PIXELS / words - reach) / across.stride + 1, reach / across.stride);

    args.run_outputs =
        min64(round_up(ceil_div(across.output, ceil_div(across.output, fitting)), STACKED_PIXELS),
              across.output);
    args.run_length = (args.run_outputs - 1) * across.stride + reach;
    FRL_TRY(REGION_NEW(request->region, offsets, args.taps));
    for (int64_t tap = 0; tap < args.taps; tap++)
        offsets[tap] =
            tap / across.kernel * args.run_length + tap % across.kernel * across.dilation;
    args.tap_offsets = offsets;
    args.band_rows = max64(BAND_BYTES / (down.stride * across.input * channels), 1);
    args.rows = request->call->outputs[0].shape.dims[0] * down.output;
    args.tasks = cpu_task_count(request->threads, args.rows,
                                work_per_output * (double)(args.rows * across.output * channels));
    args.list_bytes = (size_t)args.chunks * sizeof(struct stacked_lists);
    args.thread_bytes = (size_t)(words * args.run_length) * STACKED_PIXEL_BYTES;
    request->scratch_bytes =
        finish->scratch_bytes + args.list_bytes + (size_t)request->threads * args.thread_bytes;
    return step_accept(request, "depthwise_int8", run_stacked, &args, sizeof args);
}
