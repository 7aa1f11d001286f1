/* Depthwise convolution and pooling: vectors run along the channels. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/conv/window_kernels.h"
#include "ops/core/pooling.h"

/* Pixels and vectors at once. Together they make enough independent sums to hide an addition. */
enum {
    WINDOW_PIXELS = 4,
    WINDOW_VECTORS = 2,
    WINDOW_EDGE_VECTORS = 4
};

/* Output pixels that all have the same taps across, and some of their channels. */
struct window_block {
    int64_t x, channel;
    struct tap_range taps;
    int64_t last_lanes; /* of the last vector */
};

VECTOR_INLINE void window_finish(const struct window_row *row, enum window_kind kind, int64_t x,
                                 int64_t channel, int64_t lanes, vec value)
{
    int64_t at = x * row->channels + channel;

    if (kind == WINDOW_AVERAGE)
        value /= (float)(row->divisor * pooling_divisor(&row->across, x, row->count_padding));
    if (kind == WINDOW_WEIGHTED && row->epilogue.residual)
        value += vec_load_up_to(row->epilogue.residual + at, lanes);
    if (kind == WINDOW_WEIGHTED)
        value = vec_clamp(value, row->epilogue.low, row->epilogue.high);
    vec_store_up_to(row->output + at, lanes, value);
}

VECTOR_INLINE void window_add_row(const struct window_row *row, enum window_kind kind,
                                  struct window_block block, int64_t y,
                                  vec sums[][WINDOW_EDGE_VECTORS], int pixels, int vectors)
{
    const int64_t channels = row->channels;
    const int64_t pixel_step = row->across.stride * channels;
    const int64_t origin = block.x * pixel_step - row->across.pad_before * channels + block.channel;

    for (int64_t tap = block.taps.first; tap < block.taps.end; tap++) {
        const float *input =
            row->input + (y * row->row_stride + origin + tap * row->across.dilation * channels);
        int64_t weights = (y * row->across.kernel + tap) * channels + block.channel;

        UNROLLED
        for (int v = 0; v < vectors; v++) {
            vec weight = kind == WINDOW_WEIGHTED
                             ? vec_load_up_to(row->weights + weights + v * LANES, block.last_lanes)
                             : vec_set(1);

            UNROLLED
            for (int pixel = 0; pixel < pixels; pixel++) {
                vec x = vec_load_up_to(input + pixel * pixel_step + v * LANES, block.last_lanes);

                sums[pixel][v] = kind == WINDOW_MAXIMUM ? vec_max(x, sums[pixel][v])
                                                        : vec_fma(x, weight, sums[pixel][v]);
            }
        }
    }
}

VECTOR_INLINE void window_sized(const struct window_row *row, enum window_kind kind,
                                struct window_block block, int pixels, int vectors)
{
    vec sums[WINDOW_PIXELS][WINDOW_EDGE_VECTORS];

    UNROLLED
    for (int v = 0; v < vectors; v++) {
        vec start = vec_set(kind == WINDOW_MAXIMUM ? -INFINITY : 0);

        if (kind == WINDOW_WEIGHTED && row->epilogue.bias)
            start =
                vec_load_up_to(row->epilogue.bias + block.channel + v * LANES, block.last_lanes);
        UNROLLED
        for (int pixel = 0; pixel < pixels; pixel++)
            sums[pixel][v] = start;
    }
    for (int64_t y = 0; y < row->rows; y++) {
        /* An average may span an image, and one long sum would round badly. */
        vec parts[WINDOW_PIXELS][WINDOW_EDGE_VECTORS] = {0};

        window_add_row(row, kind, block, y, kind == WINDOW_AVERAGE ? parts : sums, pixels, vectors);
        if (kind != WINDOW_AVERAGE)
            continue;
        UNROLLED
        for (int i = 0; i < pixels * vectors; i++)
            sums[i / vectors][i % vectors] += parts[i / vectors][i % vectors];
    }
    UNROLLED
    for (int pixel = 0; pixel < pixels; pixel++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            window_finish(row, kind, block.x + pixel, block.channel + v * LANES, block.last_lanes,
                          sums[pixel][v]);
    }
}

VECTOR_INLINE void window_pixels(const struct window_row *row, enum window_kind kind, int64_t x,
                                 struct tap_range taps, int pixels, int vectors)
{
    int64_t channel = row->first_channel;

    for (; channel + vectors * LANES <= row->end_channel; channel += vectors * LANES)
        window_sized(row, kind, (struct window_block){x, channel, taps, LANES}, pixels, vectors);
    for (; channel < row->end_channel; channel += LANES)
        window_sized(row, kind, (struct window_block){x, channel, taps, row->end_channel - channel},
                     pixels, 1);
}

VECTOR_INLINE void window_of_kind(const struct window_row *row, enum window_kind kind)
{
    const struct window_axis *across = &row->across;
    const int64_t reach =
        (across->kernel - 1) * across->dilation + (WINDOW_PIXELS - 1) * across->stride;

    for (int64_t x = 0; x < across->output;) {
        int64_t origin = x * across->stride - across->pad_before;

        if (origin >= 0 && origin + reach < across->input && x + WINDOW_PIXELS <= across->output) {
            window_pixels(row, kind, x, (struct tap_range){0, across->kernel}, WINDOW_PIXELS,
                          WINDOW_VECTORS);
            x += WINDOW_PIXELS;
        } else {
            window_pixels(row, kind, x, window_taps(across, x), 1, WINDOW_EDGE_VECTORS);
            x++;
        }
    }
}

/* The usual depthwise kernels load each input once for all the pixels of a strip that read it. */
enum {
    STRIP_PIXELS = 7,
    WIDEST_STRIP_KERNEL = 7
};

/* `is_plain`: no input lies in the padding, and the vector and the strip are whole. */
VECTOR_INLINE void strip_vector(const struct window_row *row, int64_t x, int64_t channel,
                                int kernel, int stride, bool is_plain)
{
    const int64_t channels = row->channels, lanes = is_plain ? LANES : row->end_channel - channel;
    const int64_t origin = x * stride - row->across.pad_before;
    const vec bias =
        row->epilogue.bias ? vec_load_up_to(row->epilogue.bias + channel, lanes) : vec_set(0);
    vec sums[STRIP_PIXELS], weights[WIDEST_STRIP_KERNEL];

    UNROLLED
    for (int pixel = 0; pixel < STRIP_PIXELS; pixel++)
        sums[pixel] = bias;
    for (int64_t y = 0; y < row->rows; y++) {
        int64_t at = y * row->row_stride + origin * channels + channel;

        UNROLLED
        for (int tap = 0; tap < kernel; tap++)
            weights[tap] =
                vec_load_up_to(row->weights + (y * kernel + tap) * channels + channel, lanes);
        _Pragma("GCC unroll 32") for (int i = 0; i < (STRIP_PIXELS - 1) * stride + kernel;
                                      i++, at += channels)
        {
            if (!is_plain && (uint64_t)(origin + i) >= (uint64_t)row->across.input)
                continue;
            vec input = vec_load_up_to(row->input + at, lanes);

            UNROLLED
            for (int pixel = 0; pixel < STRIP_PIXELS; pixel++) {
                if (i >= pixel * stride && i < pixel * stride + kernel)
                    vec_accumulate(&sums[pixel], input, weights[i - pixel * stride]);
            }
        }
    }
    UNROLLED
    for (int pixel = 0; pixel < STRIP_PIXELS; pixel++) {
        if (is_plain || x + pixel < row->across.output)
            window_finish(row, WINDOW_WEIGHTED, x + pixel, channel, lanes, sums[pixel]);
    }
}

VECTOR_INLINE void window_strips(const struct window_row *row, int kernel, int stride)
{
    for (int64_t x = 0; x < row->across.output; x += STRIP_PIXELS) {
        const int64_t origin = x * stride - row->across.pad_before;
        const bool is_inside = origin >= 0 && x + STRIP_PIXELS <= row->across.output &&
                               origin + (STRIP_PIXELS - 1) * stride + kernel <= row->across.input;
        int64_t channel = row->first_channel;

        for (; is_inside && channel + LANES <= row->end_channel; channel += LANES)
            strip_vector(row, x, channel, kernel, stride, true);
        for (; channel < row->end_channel; channel += LANES)
            strip_vector(row, x, channel, kernel, stride, false);
    }
}

#define STRIP_VARIANT(kernel, stride)                                             \
    static void strips_##kernel##_by_##stride(const struct window_row *arguments) \
    {                                                                             \
        const struct window_row row = *arguments;                                 \
                                                                                  \
        window_strips(&row, kernel, stride);                                      \
    }

STRIP_VARIANT(3, 1)
STRIP_VARIANT(3, 2)
STRIP_VARIANT(5, 1)
STRIP_VARIANT(5, 2)
STRIP_VARIANT(7, 1)

static void window_row(const struct window_row *arguments)
{
    static void (*const strips[WIDEST_STRIP_KERNEL + 1][3])(const struct window_row *) = {
        [3] = {NULL, strips_3_by_1, strips_3_by_2},
        [5] = {NULL, strips_5_by_1, strips_5_by_2},
        [7] = {NULL, strips_7_by_1}};
    const struct window_axis *across = &arguments->across;

    if (arguments->kind == WINDOW_WEIGHTED && across->dilation == 1 &&
        across->kernel <= WIDEST_STRIP_KERNEL && across->stride <= 2 &&
        strips[across->kernel][across->stride]) {
        strips[across->kernel][across->stride](arguments);
        return;
    }
    /* A copy, which the stores to the output cannot alias. */
    const struct window_row row = *arguments;

    if (row.kind == WINDOW_WEIGHTED)
        window_of_kind(&row, WINDOW_WEIGHTED);
    else if (row.kind == WINDOW_MAXIMUM)
        window_of_kind(&row, WINDOW_MAXIMUM);
    else
        window_of_kind(&row, WINDOW_AVERAGE);
}

const struct window_kernels ISA_NAME(window_kernels) = {window_row};
