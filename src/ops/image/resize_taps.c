/* Which input positions each output position of a resized axis reads, and with what weights. */
#include <math.h>

#include "ops/image/cubic.h"
#include "ops/image/resize.h"

bool resize_is_identity(const struct resize_axis *axis)
{
    return axis->input == axis->output && axis->numerator == axis->denominator &&
           axis->start == 0 && axis->end == 1;
}

static double unscale(const struct resize_params *params, const struct resize_axis *axis, double x)
{
    double result = x * axis->denominator / axis->numerator;

    /* A float32 scale such as 0.6 is slightly off, and that must not tip the choice of a pixel. */
    if (params->mode == RESIZE_NEAREST && axis->denominator == 1 && result < 0x1p20)
        return (float)result;
    return result;
}

static double source_position(const struct resize_params *params, const struct resize_axis *axis,
                              int64_t position)
{
    double x = (double)position;
    double last = (double)(axis->input - 1);
    double steps = (double)(axis->output - 1);
    double centered = unscale(params, axis, x + 0.5);

    if (params->as_paddle && params->mode == RESIZE_NEAREST && steps > 0) {
        const bool aligns = params->transform == RESIZE_ALIGN_CORNERS;

        return (float)x * (float)(aligns ? last / steps : axis->denominator / axis->numerator);
    }
    switch (params->transform) {
    case RESIZE_HALF_PIXEL_SYMMETRIC:
        return centered - 0.5 + (last + 1 - unscale(params, axis, steps + 1)) / 2;
    case RESIZE_PYTORCH_HALF_PIXEL:
        return steps > 0 ? centered - 0.5 : 0;
    case RESIZE_ALIGN_CORNERS:
        return steps > 0 ? x * last / steps : 0;
    case RESIZE_ASYMMETRIC:
        return unscale(params, axis, x);
    case RESIZE_TF_HALF_PIXEL:
        return centered;
    case RESIZE_CROP:
        /* Weighing the two ends keeps a crop that ends at the edge from overshooting it. */
        return steps > 0 ? (axis->start * (steps - x) + axis->end * x) * last / steps
                         : (axis->start + axis->end) * last / 2;
    default:
        return centered - 0.5;
    }
}

bool resize_is_outside(const struct resize_params *params, const struct resize_axis *axis,
                       int64_t position)
{
    double source = source_position(params, axis, position);

    return params->transform == RESIZE_CROP &&
           !(source >= 0 && source <= (double)(axis->input - 1));
}

/* Antialiasing widens the filter by the inverse of this. */
static double filter_scale(const struct resize_params *params, const struct resize_axis *axis)
{
    return params->antialias ? fmin(axis->numerator / axis->denominator, 1) : 1;
}

int64_t resize_tap_count(const struct resize_params *params, const struct resize_axis *axis)
{
    if (params->mode == RESIZE_NEAREST)
        return 1;
    return 2 * (int64_t)ceil((params->mode == RESIZE_CUBIC ? 2 : 1) / filter_scale(params, axis));
}

static double nearest(const struct resize_params *params, const struct resize_axis *axis,
                      double source)
{
    switch (params->rounding) {
    case RESIZE_HALF_DOWN:
        return ceil(source - 0.5);
    case RESIZE_HALF_UP:
        return floor(source + 0.5);
    case RESIZE_FLOOR:
        return floor(source);
    case RESIZE_CEIL:
        return ceil(source);
    default:
        return axis->numerator < axis->denominator ? ceil(source) : floor(source);
    }
}

static void filter_taps(const struct resize_params *params, const struct resize_axis *axis,
                        double source, int64_t count, int64_t *indices, double *weights)
{
    int64_t first = (int64_t)floor(source) + 1 - count / 2;
    double scale = filter_scale(params, axis);
    double total = 0;

    for (int64_t tap = 0; tap < count; tap++) {
        double distance = fabs((double)(first + tap) - source) * scale;

        indices[tap] = clamp64(first + tap, 0, axis->input - 1);
        if (params->exclude_outside && indices[tap] != first + tap)
            weights[tap] = 0;
        else if (params->mode == RESIZE_CUBIC)
            weights[tap] = cubic_weight(distance, params->cubic_coefficient);
        else
            weights[tap] = fmax(1 - distance, 0);
        total += weights[tap];
    }
    for (int64_t tap = 0; total != 0 && tap < count; tap++)
        weights[tap] /= total;
}

void resize_taps(const struct resize_params *params, const struct resize_axis *axis,
                 int64_t *indices, double *weights)
{
    int64_t count = resize_tap_count(params, axis);

    for (int64_t position = 0; position < axis->output; position++) {
        double source =
            resize_is_outside(params, axis, position) ? 0 : source_position(params, axis, position);

        if (params->mode == RESIZE_NEAREST) {
            indices[position] = clamp64((int64_t)nearest(params, axis, source), 0, axis->input - 1);
            weights[position] = 1;
        } else {
            filter_taps(params, axis, source, count, indices + position * count,
                        weights + position * count);
        }
    }
}
