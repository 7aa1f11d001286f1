/* The params of Gather, GatherElements and Concat. */
#ifndef FRL_OPS_INDEX_AXIS_H
#define FRL_OPS_INDEX_AXIS_H

#include "ops/op.h"

struct axis_params {
    int64_t axis; /* a negative one counts from the end */
};

/* For params that begin with a struct axis_params. The default is 0. */
frl_status axis_params_parse(const struct node *node, struct region *region, void *params);

#endif
