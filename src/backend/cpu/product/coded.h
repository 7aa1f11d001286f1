/* Products straight from codes: of one row, and of 8-bit inputs. Many rows of floats are the
 * general product's. */
#ifndef FRL_BACKEND_CPU_PRODUCT_CODED_H
#define FRL_BACKEND_CPU_PRODUCT_CODED_H

#include "backend/cpu/compact/codes.h"

/* It declines many rows, unless `quantizes_inputs`. */
frl_status plan_coded_product(struct step_request *request, const struct coded_weights *weights,
                              bool quantizes_inputs);

#endif
