/* Resize and Upsample. Both are separable: each axis is resampled on its own, in any order. */
#ifndef FRL_OPS_IMAGE_RESIZE_H
#define FRL_OPS_IMAGE_RESIZE_H

#include "ops/op.h"

enum resize_mode {
    RESIZE_NEAREST,
    RESIZE_LINEAR,
    RESIZE_CUBIC
};

enum resize_transform {
    RESIZE_HALF_PIXEL,
    RESIZE_HALF_PIXEL_SYMMETRIC,
    RESIZE_PYTORCH_HALF_PIXEL,
    RESIZE_ALIGN_CORNERS,
    RESIZE_ASYMMETRIC,
    RESIZE_TF_HALF_PIXEL,
    RESIZE_CROP
};

enum resize_rounding {
    RESIZE_HALF_DOWN,
    RESIZE_HALF_UP,
    RESIZE_FLOOR,
    RESIZE_CEIL,
    /* Before opset 11: up where the axis shrinks, and down where it grows. */
    RESIZE_BY_DIRECTION
};

enum resize_aspect {
    RESIZE_STRETCH,
    RESIZE_NOT_LARGER,
    RESIZE_NOT_SMALLER
};

struct resize_params {
    int mode, transform, rounding, aspect;
    bool antialias, exclude_outside;
    /* Not ONNX's. Ratios are in float32, and an image whose size stays is copied. */
    bool as_paddle;
    float cubic_coefficient, extrapolation;
    struct int_list axes;
    struct float_list scales; /* Upsample's attribute, before opset 9 */
};

struct resize_axis {
    int64_t input, output;
    /* The scale. It stays a fraction so that positions that are whole numbers come out whole. */
    double numerator, denominator;
    /* The crop, as fractions of the input; 0 and 1 unless the transform is RESIZE_CROP. */
    double start, end;
};

/* Fills one entry for each axis of input 0. It reads the elements of the other inputs. */
frl_status resize_resolve(const struct op_call *call, struct resize_axis *axes);

/* Whether the axis passes through unchanged. The functions below are for those that do not, and
 * need an output that is not empty. */
bool resize_is_identity(const struct resize_axis *axis);

/* Whether output `position` is outside the crop's input, and so takes the extrapolation value. */
bool resize_is_outside(const struct resize_params *params, const struct resize_axis *axis,
                       int64_t position);

/* How many input positions each output position reads. */
int64_t resize_tap_count(const struct resize_params *params, const struct resize_axis *axis);

/* Writes resize_tap_count entries for each output position. Every index is inside the input. */
void resize_taps(const struct resize_params *params, const struct resize_axis *axis,
                 int64_t *indices, double *weights);

/* The portable kernel. */
frl_status resize_run(const struct op_call *call);

#endif
