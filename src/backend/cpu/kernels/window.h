/* Depthwise convolution and pooling: vectors run along the channels. */
#include "backend/cpu/kernels/vector.h"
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

static void window_row(const struct window_row *arguments)
{
    /* A copy, which the stores to the output cannot alias. */
    const struct window_row row = *arguments;

    if (row.kind == WINDOW_WEIGHTED)
        window_of_kind(&row, WINDOW_WEIGHTED);
    else if (row.kind == WINDOW_MAXIMUM)
        window_of_kind(&row, WINDOW_MAXIMUM);
    else
        window_of_kind(&row, WINDOW_AVERAGE);
}
