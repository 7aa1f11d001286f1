/* Reading an image between its pixels. */
#include "ops/image/sample.h"

#include <math.h>

#include "ops/real.h"

void sample_add(struct sample_axis *axis, double index, double weight)
{
    if (index >= 0 && index < (double)axis->size) {
        axis->indices[axis->count] = (int64_t)index;
        axis->weights[axis->count++] = weight;
    }
}

struct sample_axis sample_linear(int64_t size, double position)
{
    struct sample_axis axis = {.size = size};
    double low = floor(position);

    sample_add(&axis, low, 1 - (position - low));
    sample_add(&axis, low + 1, position - low);
    return axis;
}

double sample_read(const struct view *image, int64_t plane, const struct sample_axis *axes,
                   int rank)
{
    double sum = 0;

    for (int tap = 0; tap < axes->count; tap++) {
        int64_t index = plane * axes->size + axes->indices[tap];

        sum += axes->weights[tap] *
               (rank > 1 ? sample_read(image, index, axes + 1, rank - 1) : real_get(image, index));
    }
    return sum;
}
