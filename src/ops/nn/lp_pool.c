/* LpPool and GlobalLpPool. */
#include <math.h>

#include "base/threads/halt.h"
#include "ops/core/pooling.h"
#include "ops/operators.h"
#include "ops/real.h"

static frl_status lp_pool_parse(const struct node *node, struct region *region, void *params)
{
    struct pooling_params *lp = params;

    lp->global = node_is(node, &op_global_lp_pool);
    lp->order = 2;
    FRL_TRY(attribute_int(node, "p", &lp->order));
    FRL_CHECK(lp->order > 0, FRL_BAD_MODEL, "p is %" PRId64, lp->order);
    return window_parse(node, &lp->window);
}

static frl_status lp_pool_shape(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    struct window window;

    FRL_TRY(pooling_window(call->params, input, &window));
    call->outputs[0].dtype = call->inputs[0].dtype;
    call->outputs[0].shape = window_output_shape(&window, input->dims[0], input->dims[1]);
    return FRL_OK;
}

struct lp_pool_job {
    const struct op_call *call;
    struct window window;
};

static void lp_pool_plane(const void *context, int64_t plane, int worker)
{
    const struct lp_pool_job *job = context;
    const struct pooling_params *lp = job->call->params;
    const struct view *input = &job->call->inputs[0];
    const struct view *output = &job->call->outputs[0];
    int64_t first = plane * shape_span(&input->shape, 2, input->shape.rank);
    int64_t size = shape_span(&output->shape, 2, output->shape.rank);

    for (int64_t position = 0; position < size && !halt_is_due(); position++) {
        struct tap_cursor tap;
        double sum = 0;

        for (bool more = tap_first(&tap, &job->window, position); more; more = tap_next(&tap))
            sum += pow(fabs(real_get(input, first + tap.input_offset)), (double)lp->order);
        real_set(output, plane * size + position, pow(sum, 1 / (double)lp->order));
    }
}

static frl_status lp_pool_run(const struct op_call *call)
{
    struct lp_pool_job job = {.call = call};

    FRL_TRY(pooling_window(call->params, &call->inputs[0].shape, &job.window));
    pool_for(call->pool, shape_span(&call->inputs[0].shape, 0, 2), lp_pool_plane, &job);
    return FRL_OK;
}

#define LP_POOL_OP(op_name)                                                                      \
    {                                                                                            \
        .name = (op_name), .min_inputs = 1, .max_inputs = 1, .min_outputs = 1, .max_outputs = 1, \
        .dtypes = DTYPES_FLOAT, .flags = OP_WIDENS_HALF,                                         \
        .params_size = sizeof(struct pooling_params), .parse = lp_pool_parse,                    \
        .shape = lp_pool_shape, .run = lp_pool_run,                                              \
    }

const struct op op_lp_pool = LP_POOL_OP("LpPool");
const struct op op_global_lp_pool = LP_POOL_OP("GlobalLpPool");
