/* Making a resized image's lines. */
#include "backend/cpu/movement/resize.h"
#include "tensor/copy_block.h"

/* No line starts there. */
static const int32_t no_line = INT32_MIN;

/* An input line that an output line blends. */
struct input_line {
    int32_t offset;
    float weight;
    int32_t place; /* among the kept lines */
};

/* One worker's scratch memory. */
struct workspace {
    /* What the present output line blends, and the same without the innermost of the outer axes. */
    struct input_line *sources, *stems;
    struct taps taps;
    int32_t *kept_lines; /* the offset of the line at each place */
    float *blend, *output_line, *kept;
};

static int64_t padded(int64_t count)
{
    return round_up(count, TAP_GRAIN);
}

static int64_t output_length(const struct resize_args *args)
{
    return args->width * args->channels;
}

static size_t lists_bytes(const struct resize_args *args)
{
    return taps_bytes(args->blended, 1) +
           (size_t)padded(args->blended) * (2 * sizeof(struct input_line) + sizeof(int32_t));
}

size_t resize_worker_bytes(const struct resize_args *args)
{
    const int64_t lines = 1 + (args->keeps_lines ? args->blended : 0);
    const int64_t floats = padded(args->input_length) + lines * padded(output_length(args));

    return lists_bytes(args) + (args->is_nearest ? 0 : (size_t)floats * sizeof(float));
}

static struct workspace workspace_of(const struct step_call *call, int worker)
{
    const struct resize_args *args = call->args;
    char *own = (char *)call->scratch + (size_t)worker * args->worker_bytes;
    struct workspace space = {.taps = taps_in(own, 0, args->blended, 1)};

    space.sources = (void *)(own + taps_bytes(args->blended, 1));
    space.stems = space.sources + padded(args->blended);
    space.kept_lines = (void *)(space.stems + padded(args->blended));
    for (int64_t i = 0; i < args->blended; i++)
        space.kept_lines[i] = no_line;
    if (!args->is_nearest) {
        space.blend = (void *)(own + lists_bytes(args));
        space.output_line = space.blend + padded(args->input_length);
        space.kept = space.output_line + padded(output_length(args));
    }
    return space;
}

/* Gives each of `count` sources the taps of one more axis, and returns their new count. `out` may
 * be `stems`. */
static inline int64_t add_axis(const struct outer_axis *axis, int64_t at,
                               const struct input_line *stems, int64_t count,
                               struct input_line *out)
{
    const struct taps taps = axis->taps;

    for (int64_t i = count - 1; i >= 0; i--) {
        const struct input_line stem = stems[i];

        if (taps.count == 0)
            out[i] = (struct input_line){stem.offset + (int32_t)(at * axis->stride), stem.weight,
                                         stem.place};
        for (int64_t tap = 0, entry = at; tap < taps.count; tap++, entry += taps.stride)
            out[i * taps.count + tap] =
                (struct input_line){stem.offset + (int32_t)(taps.offsets[entry] * axis->stride),
                                    stem.weight * taps.weights[entry] + 0.0F,
                                    stem.place * (int32_t)taps.count + axis->places[entry]};
    }
    return count * max64(taps.count, 1);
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
    const int32_t source = space->sources[0].offset;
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
    const float *blend = space->blend;

    if (args->along.count == 0) {
        kernels->blend_pixels(sources, 1, args->dtype, input, args->channels, line, 0);
        return;
    }
    if (sources->count == 1 && args->dtype == FRL_FLOAT32)
        blend = (const float *)input + sources->offsets[0];
    else
        kernels->blend_pixels(sources, 1, args->dtype, input, args->input_length, space->blend, 0);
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
        struct input_line source = space->sources[i];
        const int32_t start = source.place * pitch;

        if (space->kept_lines[source.place] != source.offset)
            blend_and_resample(args, space, &(struct taps){1, 1, &source.offset, &(float){1}},
                               input, space->kept + start);
        space->kept_lines[source.place] = source.offset;
        space->taps.offsets[i] = start;
        space->taps.weights[i] = source.weight;
    }
    args->kernels->blend_pixels(&space->taps, 1, FRL_FLOAT32, space->kept, output_length(args),
                                line, 0);
}

static void blend_line(const struct resize_args *args, struct workspace *space, const void *input,
                       void *line)
{
    float *result = args->dtype == FRL_FLOAT32 ? line : space->output_line;

    if (args->keeps_lines) {
        blend_kept(args, space, input, result);
    } else {
        for (int64_t i = 0; i < args->blended; i++) {
            space->taps.offsets[i] = space->sources[i].offset;
            space->taps.weights[i] = space->sources[i].weight;
        }
        blend_and_resample(args, space, &space->taps, input, result);
    }
    if (args->dtype != FRL_FLOAT32)
        args->kernels->round_to_bytes(result, args->dtype, line, output_length(args));
}

/* `run` counts the positions on all the outer axes but the innermost. Returns the stems' count. */
static int64_t list_stems(const struct resize_args *args, int64_t run, struct input_line *stems)
{
    int64_t count = 1;

    stems[0] = (struct input_line){.weight = 1};
    for (int i = args->outer_count - 2; i >= 0; i--) {
        const int64_t rest = floor_div(run, args->outer[i].output);

        count = add_axis(&args->outer[i], run - rest * args->outer[i].output, stems, count, stems);
        run = rest;
    }
    return count;
}

void resize_lines(const struct step_call *call, int64_t first, int64_t end, int worker)
{
    const struct resize_args *args = call->args;
    const struct outer_axis *inner =
        args->outer_count ? &args->outer[args->outer_count - 1] : &(struct outer_axis){1};
    const int64_t size = (int64_t)frl_dtype_size(args->dtype), bytes = output_length(args) * size;
    struct workspace space = workspace_of(call, worker);

    for (int64_t run = floor_div(first, inner->output); first < end; run++) {
        const int64_t stems = list_stems(args, run, space.stems);

        for (int64_t at = first - run * inner->output; at < inner->output && first < end; at++) {
            char *line = (char *)call->outputs[0] + first++ * bytes;

            add_axis(inner, at, space.stems, stems, space.sources);
            if (args->is_nearest)
                pick_line(args, &space, call->inputs[0], line, size);
            else
                blend_line(args, &space, call->inputs[0], line);
        }
    }
}
