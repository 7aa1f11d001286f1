/* Reading an image of any rank between its pixels. */
#ifndef FRL_OPS_IMAGE_SAMPLE_H
#define FRL_OPS_IMAGE_SAMPLE_H

#include "ops/image/sample_axis.h"
#include "tensor/shape.h"

/* The weighted sum over one plane of `image`, whose last `rank` axes are `axes`. */
double sample_read(const struct view *image, int64_t plane, const struct sample_axis *axes,
                   int rank);

#endif
