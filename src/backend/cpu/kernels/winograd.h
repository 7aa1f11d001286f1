/* Winograd's transforms of inputs and outputs: vectors run along the channels. */
#include "backend/cpu/kernels/isa/vector.h"

/* One line of m + 2 values, `step` apart, in place. Point p's result is the polynomial whose roots
 * are the other points, with its powers read as positions. */
VECTOR_INLINE void winograd_spread(vec *line, int step, int m)
{
    const float near = WINOGRAD_NEAR * WINOGRAD_NEAR, far = WINOGRAD_FAR * WINOGRAD_FAR;
    const vec d0 = line[0], d1 = line[step], d2 = line[2 * step], d3 = line[3 * step];

    if (m == 2) {
        line[0] = d0 - d2;
        line[step] = d2 + d1;
        line[2 * step] = d2 - d1;
        line[3 * step] = d3 - d1;
        return;
    }
    const vec d4 = line[4 * step], d5 = line[5 * step];
    vec near_even = vec_fma(d2, vec_set(-far), d4), near_odd = vec_fma(d1, vec_set(-far), d3);
    vec far_even = vec_fma(d2, vec_set(-near), d4), far_odd = vec_fma(d1, vec_set(-near), d3);

    line[0] = vec_fma(d0, vec_set(near * far), vec_fma(d2, vec_set(-near - far), d4));
    line[step] = vec_fma(near_odd, vec_set(WINOGRAD_NEAR), near_even);
    line[2 * step] = vec_fma(near_odd, vec_set(-WINOGRAD_NEAR), near_even);
    line[3 * step] = vec_fma(far_odd, vec_set(WINOGRAD_FAR), far_even);
    line[4 * step] = vec_fma(far_odd, vec_set(-WINOGRAD_FAR), far_even);
    line[5 * step] = vec_fma(d1, vec_set(near * far), vec_fma(d3, vec_set(-near - far), d5));
}

/* The way back, into the line's first m places: result j sums each point's value times its power j.
 */
VECTOR_INLINE void winograd_gather(vec *line, int step, int m)
{
    const float near = WINOGRAD_NEAR * WINOGRAD_NEAR, far = WINOGRAD_FAR * WINOGRAD_FAR;
    const vec near_even = line[step] + line[2 * step], near_odd = line[step] - line[2 * step];

    if (m == 2) {
        line[0] += near_even;
        line[step] = near_odd + line[3 * step];
        return;
    }
    const vec far_even = line[3 * step] + line[4 * step], far_odd = line[3 * step] - line[4 * step];

    line[0] += near_even + far_even;
    line[step] = vec_fma(near_odd, vec_set(WINOGRAD_NEAR), far_odd * WINOGRAD_FAR);
    line[2 * step] = vec_fma(near_even, vec_set(near), far_even * far);
    line[3 * step] = vec_fma(near_odd, vec_set(near * WINOGRAD_NEAR),
                             vec_fma(far_odd, vec_set(far * WINOGRAD_FAR), line[5 * step]));
}

VECTOR_INLINE void winograd_input_vector(const struct winograd_input *square, int m,
                                         int64_t channel, int64_t lanes)
{
    const int side = m + 2;
    const int64_t stride = square->stride;
    float *output = square->output + channel;
    vec values[MAX_WINOGRAD_SIDE * MAX_WINOGRAD_SIDE];

    UNROLLED
    for (int y = 0; y < side; y++) {
        UNROLLED
        for (int x = 0; x < side; x++)
            values[y * side + x] = vec_load_up_to(square->pixels[y * side + x] + channel, lanes);
        winograd_spread(values + y * side, 1, m);
    }
    UNROLLED
    for (int x = 0; x < side; x++) {
        winograd_spread(values + x, side, m);
        UNROLLED
        for (int y = 0; y < side; y++)
            vec_store_up_to(output + (y * side + x) * stride, lanes, values[y * side + x]);
    }
}

static void winograd_input(const struct winograd_input *square)
{
    for (int64_t channel = 0; channel < square->channels; channel += LANES) {
        int64_t left = square->channels - channel;

        if (square->m == 2)
            winograd_input_vector(square, 2, channel, left);
        else if (left >= LANES)
            winograd_input_vector(square, 4, channel, LANES);
        else
            winograd_input_vector(square, 4, channel, left);
    }
}

VECTOR_INLINE void winograd_output_vector(const struct winograd_output *square, int m,
                                          int64_t channel, int64_t lanes)
{
    const int side = m + 2;
    const struct epilogue *epilogue = &square->epilogue;
    const vec bias = epilogue->bias ? vec_load_up_to(epilogue->bias + channel, lanes) : vec_set(0);
    vec values[MAX_WINOGRAD_SIDE * MAX_WINOGRAD_SIDE];

    UNROLLED
    for (int x = 0; x < side; x++) {
        UNROLLED
        for (int y = 0; y < side; y++)
            values[y * side + x] =
                vec_load_up_to(square->products + (y * side + x) * square->stride + channel, lanes);
        winograd_gather(values + x, side, m);
    }
    UNROLLED
    for (int y = 0; y < m; y++) {
        winograd_gather(values + y * side, 1, m);
        UNROLLED
        for (int x = 0; x < m; x++) {
            int64_t at = y * square->row_stride + x * square->pixel_stride + channel;
            vec value = values[y * side + x] + bias;

            if (y >= square->rows || x >= square->columns)
                continue;
            if (epilogue->residual)
                value += vec_load_up_to(epilogue->residual + at, lanes);
            vec_store_up_to(square->output + at, lanes,
                            vec_clamp(value, epilogue->low, epilogue->high));
        }
    }
}

static void winograd_output(const struct winograd_output *arguments)
{
    /* A copy, which the stores to the output cannot alias. */
    const struct winograd_output square = *arguments;

    for (int64_t channel = 0; channel < square.channels; channel += LANES) {
        int64_t left = square.channels - channel;

        if (square.m == 2)
            winograd_output_vector(&square, 2, channel, left);
        else if (left >= LANES)
            winograd_output_vector(&square, 4, channel, LANES);
        else
            winograd_output_vector(&square, 4, channel, left);
    }
}
