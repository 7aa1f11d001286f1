/* The normalizations that have no learned scale: Lp, mean and variance, and local response. */
#include <math.h>

#include "ops/nn/norms.h"
#include "ops/real.h"
#include "tensor/walk.h"

static frl_status lp_norm_parse(const struct node *node, struct region *region, void *params)
{
    struct lp_norm_params *norm = params;

    *norm = (struct lp_norm_params){.axis = -1, .order = 2};
    FRL_TRY(attribute_int(node, "p", &norm->order));
    FRL_CHECK(norm->order == 1 || norm->order == 2, FRL_BAD_MODEL, "p must be 1 or 2, not %" PRId64,
              norm->order);
    return attribute_int(node, "axis", &norm->axis);
}

static frl_status lp_norm_shape(const struct op_call *call)
{
    const struct lp_norm_params *norm = call->params;
    int axis = 0;

    FRL_TRY(shape_axis(norm->axis, call->inputs[0].shape.rank, &axis));
    return op_shape_like_input(call);
}

static frl_status lp_norm_run(const struct op_call *call)
{
    const struct lp_norm_params *norm = call->params;
    const struct view *input = &call->inputs[0];
    int axis = 0;

    FRL_TRY(shape_axis(norm->axis, input->shape.rank, &axis));
    int64_t step = shape_span(&input->shape, axis + 1, input->shape.rank);
    int64_t block = input->shape.dims[axis] * step;
    int64_t rows = shape_span(&input->shape, 0, axis) * step;

    for (int64_t row = 0; row < rows; row++) {
        int64_t first = row / step * block + row % step;
        double largest = 0;
        double sum = 0;

        for (int64_t i = first; i < first + block; i += step)
            largest = fmax(largest, fabs(real_get(input, i)));
        /* In units of the largest element, no sum overflows or vanishes. */
        double unit = largest > 0 && isfinite(largest) ? largest : 1;

        for (int64_t i = first; i < first + block; i += step) {
            double size = fabs(real_get(input, i)) / unit;

            sum += norm->order == 1 ? size : size * size;
        }
        double length = norm->order == 1 ? sum : sqrt(sum);

        for (int64_t i = first; i < first + block; i += step)
            real_set(call->outputs, i, length == 0 ? 0 : real_get(input, i) / unit / length);
    }
    return FRL_OK;
}

static frl_status mean_variance_parse(const struct node *node, struct region *region, void *params)
{
    static const int64_t all_but_channels[] = {0, 2, 3};
    struct mean_variance_params *norm = params;
    struct int_list axes = {all_but_channels, COUNT_OF(all_but_channels)};

    norm->epsilon = 1e-9F;
    FRL_TRY(attribute_float(node, "epsilon", &norm->epsilon));
    FRL_TRY(attribute_ints(node, "axes", &axes));
    return argument_ints_or(axes, &(struct view){0}, "axes", &norm->axes);
}

/* The input's shape with 1 for each axis that the statistics span. */
static frl_status statistics_shape(const struct op_call *call, struct shape *out)
{
    const struct mean_variance_params *norm = call->params;
    uint32_t spanned = 0;

    *out = call->inputs[0].shape;
    FRL_TRY(argument_axes(&norm->axes, out->rank, &spanned));
    for (int axis = 0; axis < out->rank; axis++) {
        if (!spanned || spanned >> axis & 1)
            out->dims[axis] = 1;
    }
    return FRL_OK;
}

static frl_status mean_variance_shape(const struct op_call *call)
{
    struct shape statistics;

    FRL_TRY(statistics_shape(call, &statistics));
    return op_shape_like_input(call);
}

struct moments {
    double sum, squares;
};

enum sweep {
    SWEEP_SUM,
    SWEEP_SQUARES,
    SWEEP_WRITE
};

static void sweep_moments(const struct op_call *call, const struct walk *walk, enum sweep sweep,
                          double count, struct moments *moments)
{
    const struct mean_variance_params *norm = call->params;
    int64_t rows = walk_rows(walk);

    for (int64_t row = 0; row < rows; row++) {
        int64_t offsets[2];

        walk_offsets(walk, row, offsets);
        for (int64_t i = 0; i < walk_length(walk); i++) {
            struct moments *own = &moments[offsets[1] + i * walk_step(walk, 1)];
            double value = real_get(call->inputs, offsets[0] + i);
            double distance = value - own->sum / count;

            if (sweep == SWEEP_SUM)
                own->sum += value;
            else if (sweep == SWEEP_SQUARES)
                own->squares += distance * distance;
            else
                real_set(call->outputs, offsets[0] + i,
                         distance / (sqrt(own->squares / count) + norm->epsilon));
        }
    }
}

static frl_status mean_variance_run(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    FRL_BUFFER(struct moments) *moments = NULL;
    struct walk walk = walk_start(input);
    struct shape statistics;

    FRL_TRY(statistics_shape(call, &statistics));
    FRL_TRY(MEMORY_NEW(moments, shape_count(&statistics)));
    walk_add(&walk, input, NULL);
    walk_add(&walk, &statistics, NULL);
    walk_simplify(&walk);
    for (enum sweep sweep = SWEEP_SUM; sweep <= SWEEP_WRITE; sweep++)
        sweep_moments(call, &walk, sweep,
                      (double)shape_count(input) / (double)shape_count(&statistics), moments);
    return FRL_OK;
}

static frl_status lrn_parse(const struct node *node, struct region *region, void *params)
{
    struct lrn_params *lrn = params;

    *lrn = (struct lrn_params){.alpha = 1e-4F, .beta = 0.75F, .bias = 1};
    FRL_TRY(attribute_require(node, "size"));
    FRL_TRY(attribute_int(node, "size", &lrn->size));
    FRL_CHECK(lrn->size > 0, FRL_BAD_MODEL, "size is %" PRId64, lrn->size);
    FRL_TRY(attribute_float(node, "alpha", &lrn->alpha));
    FRL_TRY(attribute_float(node, "beta", &lrn->beta));
    return attribute_float(node, "bias", &lrn->bias);
}

static frl_status lrn_shape(const struct op_call *call)
{
    OP_CHECK(call->inputs[0].shape.rank >= 2, "the input must be [batch,channels,...], not %s",
             shape_format(&call->inputs[0].shape).text);
    return op_shape_like_input(call);
}

static void lrn_plane(const void *context, int64_t plane, int worker)
{
    const struct op_call *call = context;
    const struct lrn_params *lrn = call->params;
    const struct view *input = &call->inputs[0];
    int64_t size = shape_span(&input->shape, 2, input->shape.rank);
    int64_t channel = plane % input->shape.dims[1];
    int64_t before = min64((lrn->size - 1) / 2, channel);
    int64_t after = min64(lrn->size / 2, input->shape.dims[1] - 1 - channel);
    double gain = lrn->alpha / (double)lrn->size;

    for (int64_t i = plane * size; i < (plane + 1) * size; i++) {
        double squares = 0;

        for (int64_t neighbor = -before; neighbor <= after; neighbor++) {
            double value = real_get(input, i + neighbor * size);

            squares += value * value;
        }
        double base = lrn->bias + gain * squares;
        /* Nearly every model has this exponent, and two roots cost far less than a power. */
        double divisor = lrn->beta == 0.75F ? sqrt(base * sqrt(base)) : pow(base, lrn->beta);

        real_set(call->outputs, i, real_get(input, i) / divisor);
    }
}

static frl_status lrn_run(const struct op_call *call)
{
    pool_for(call->pool, shape_span(&call->inputs[0].shape, 0, 2), lrn_plane, call);
    return FRL_OK;
}

#define PLAIN_NORM_OP(op_name, prefix)                                                           \
    {                                                                                            \
        .name = (op_name), .min_inputs = 1, .max_inputs = 1, .min_outputs = 1, .max_outputs = 1, \
        .dtypes = DTYPES_FLOAT, .flags = OP_WIDENS_HALF,                                         \
        .params_size = sizeof(struct prefix##_params), .parse = prefix##_parse,                  \
        .shape = prefix##_shape, .run = prefix##_run,                                            \
    }

const struct op op_lp_normalization = PLAIN_NORM_OP("LpNormalization", lp_norm);
const struct op op_mean_variance_normalization =
    PLAIN_NORM_OP("MeanVarianceNormalization", mean_variance);
const struct op op_lrn = PLAIN_NORM_OP("LRN", lrn);
