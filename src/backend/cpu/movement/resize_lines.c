/* Making a resized image's lines. */
#include "backend/cpu/movement/resize.h"
#include "tensor/copy_block.h"

/* No line starts there. */
static const int32_t no_line = INT32_MIN;

/* One worker's scratch memory. */
struct workspace {
    struct taps sources; /* the input lines of the present output line */
    /* For each of those, the place among the kept lines; and for each place, the line that it has.
     */
    int32_t *places, *kept_lines;
    float *input_line, *output_line, *kept;
};

static int64_t padded(int64_t count)
{
    return round_up(count, TAP_GRAIN);
}

static int64_t output_length(const struct resize_args *args)
{
    return args->width * args->channels;
}

size_t resize_worker_bytes(const struct resize_args *args)
{
    const int64_t lines = 1 + (args->keeps_lines ? args->blended : 0);
    const int64_t floats = padded(args->input_length) + lines * padded(output_length(args));

    return 2 * taps_bytes(args->blended, 1) +
           (args->is_nearest ? 0 : (size_t)floats * sizeof(float));
}

static struct workspace workspace_of(const struct step_call *call, int worker)
{
    const struct resize_args *args = call->args;
    void *own = (char *)call->scratch + (size_t)worker * args->worker_bytes;
    struct workspace space = {taps_in(own, 0, args->blended, 1)};

    space.places = space.sources.offsets + 2 * padded(args->blended);
    space.kept_lines = space.places + padded(args->blended);
    for (int64_t i = 0; i < args->blended; i++)
        space.kept_lines[i] = no_line;
    if (!args->is_nearest) {
        space.input_line = space.sources.weights + 3 * padded(args->blended);
        space.output_line = space.input_line + padded(args->input_length);
        space.kept = space.output_line + padded(output_length(args));
    }
    return space;
}

/* An axis's taps are neighbours, so their positions modulo their count are distinct places. */
static void list_sources(const struct resize_args *args, const int64_t *at, struct workspace *space)
{
    int32_t *offsets = space->sources.offsets, *places = space->places;
    float *weights = space->sources.weights;
    int64_t start = 0, made = 1;

    for (int i = 0; i < args->outer_count; i++)
        start += args->outer[i].taps.count ? 0 : at[i] * args->outer[i].stride;
    offsets[0] = (int32_t)start;
    weights[0] = 1;
    places[0] = 0;
    for (int i = 0; i < args->outer_count; i++) {
        const struct taps *taps = &args->outer[i].taps;
        const int32_t count = (int32_t)taps->count;

        for (int64_t tap = count - 1; tap >= 0; tap--) {
            const int64_t entry = tap * taps->stride + at[i];
            const int32_t position = taps->offsets[entry];
            const int32_t place = args->keeps_lines ? position % count : 0;

            for (int64_t j = 0; j < made; j++) {
                offsets[tap * made + j] = offsets[j] + (int32_t)(position * args->outer[i].stride);
                weights[tap * made + j] = weights[j] * taps->weights[entry] + 0.0F;
                places[tap * made + j] = places[j] * count + place;
            }
        }
        made *= max64(count, 1);
    }
}

static inline __attribute__((always_inline)) void
pick_pixels(const struct resize_args *args, char *to, const char *from, int64_t bytes)
{
    const int32_t *offsets = args->along.offsets;

    _Pragma("GCC unroll 4") for (int64_t x = 0, width = args->width; x < width; x++)
        copy_run(to + x * bytes, from + offsets[x] * bytes, bytes);
}

static void pick_line(const struct resize_args *args, struct workspace *space, const char *input,
                      char *line, int64_t size)
{
    const int32_t source = space->sources.offsets[0];
    const int64_t bytes = output_length(args) * size;

#define PICK_PIXELS(constant) pick_pixels(args, line, input + source * size, constant)
    if (args->along.count == 0)
        copy_run(line, input + source * size, bytes);
    else if (source == space->kept_lines[0])
        copy_run(line, line - bytes, bytes);
    else
        FOR_COPY_SIZE(args->channels * size, PICK_PIXELS);
    space->kept_lines[0] = source;
}

/* Blends input lines, and resamples the result along its length. */
static void blend_and_resample(const struct resize_args *args, const struct workspace *space,
                               const struct taps *sources, const void *input, float *line)
{
    const struct sampling_kernels *kernels = args->kernels;
    const float *blend = space->input_line;

    if (args->along.count == 0) {
        kernels->blend_pixels(sources, 1, args->dtype, input, args->channels, line, 0);
        return;
    }
    if (sources->count == 1 && args->dtype == FRL_FLOAT32)
        blend = (const float *)input + sources->offsets[0];
    else
        kernels->blend_pixels(sources, 1, args->dtype, input, args->input_length, space->input_line,
                              0);
    if (args->channels == 1)
        kernels->blend_points(&args->along, args->width, blend, line);
    else
        kernels->blend_pixels(&args->along, args->width, FRL_FLOAT32, blend, args->channels, line,
                              args->channels);
}

static void blend_kept(const struct resize_args *args, struct workspace *space, const void *input,
                       float *line)
{
    const int32_t pitch = (int32_t)padded(output_length(args));

    for (int64_t i = 0; i < args->blended; i++) {
        int32_t *source = &space->sources.offsets[i];
        const int32_t place = space->places[i], start = place * pitch;

        if (space->kept_lines[place] != *source)
            blend_and_resample(args, space, &(struct taps){1, 1, source, &(float){1}}, input,
                               space->kept + start);
        space->kept_lines[place] = *source;
        *source = start;
    }
    args->kernels->blend_pixels(&space->sources, 1, FRL_FLOAT32, space->kept, output_length(args),
                                line, 0);
}

static void blend_line(const struct resize_args *args, struct workspace *space, const void *input,
                       void *line)
{
    float *result = args->dtype == FRL_FLOAT32 ? line : space->output_line;

    if (args->keeps_lines)
        blend_kept(args, space, input, result);
    else
        blend_and_resample(args, space, &space->sources, input, result);
    if (args->dtype != FRL_FLOAT32)
        args->kernels->round_to_bytes(result, args->dtype, line, output_length(args));
}

void resize_lines(const struct step_call *call, int64_t first, int64_t end, int worker)
{
    const struct resize_args *args = call->args;
    const int64_t size = (int64_t)frl_dtype_size(args->dtype);
    struct workspace space = workspace_of(call, worker);
    int64_t at[MAX_RANK] = {0};

    for (int64_t i = args->outer_count - 1, rest = first; i >= 0; rest /= args->outer[i--].output)
        at[i] = rest % args->outer[i].output;
    for (int64_t index = first; index < end; index++) {
        char *line = (char *)call->outputs[0] + index * output_length(args) * size;

        list_sources(args, at, &space);
        if (args->is_nearest)
            pick_line(args, &space, call->inputs[0], line, size);
        else
            blend_line(args, &space, call->inputs[0], line);
        for (int i = args->outer_count - 1; i >= 0 && ++at[i] == args->outer[i].output; i--)
            at[i] = 0;
    }
}
