/* Conv: inputs x [batch, channels, ...], weights [filters, channels / groups, ...], bias [filters].
 */
#ifndef FRL_OPS_CORE_CONV_H
#define FRL_OPS_CORE_CONV_H

#include "ops/core/window.h"

struct conv_params {
    struct window_params window;
    int64_t groups;
};

frl_status conv_parse(const struct node *node, struct region *region, void *params);

/* Checks the two shapes against each other. */
frl_status conv_window(const struct conv_params *params, const struct shape *input,
                       const struct shape *weights, struct window *out);

/* For params that begin with a struct conv_params. */
frl_status conv_shape(const struct op_call *call);
double conv_flops(const struct op_call *call);

#endif
