/* How far two tensors differ. */
#ifndef FRL_TENSOR_COMPARE_H
#define FRL_TENSOR_COMPARE_H

#include <ferrule/check.h>

#include "tensor/tensor.h"

/* As shares of the largest element. */
#define FINE_TOLERANCE 1e-3
#define COARSE_TOLERANCE 3e-2

/* A float of 16 bits or fewer. */
bool dtype_is_coarse(frl_dtype dtype);

/* For views of one shape, which are both of strings, both complex, or both neither. Integers may
 * differ by `integer_slack`. */
frl_comparison views_compare(const struct view *actual, const struct view *expected,
                             double tolerance, double integer_slack);

#endif
