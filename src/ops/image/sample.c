/* Reading an image between its pixels. */
#include "ops/image/sample.h"

#include "ops/real.h"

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
