/* Softmax and the normalizations. Each output has the layout of its input. */
#include "backend/cuda/arrays/arrays.h"
#include "backend/cuda/arrays/fold.h"
#include "ops/core/normalize.h"
#include "ops/nn/group_norm.h"
#include "ops/nn/plain_norm.h"
#include "ops/reduce/ranking.h"

/* With the scale, the bias and the statistics, where the node has them. */
static frl_status take_arrays(struct step_request *request, struct array *arrays)
{
    FRL_TRY(array_of_input(request, 0, &arrays[FOLD_INPUT]));
    FRL_TRY(array_of_input(request, 1, &arrays[FOLD_SCALE]));
    FRL_TRY(array_of_input(request, 2, &arrays[FOLD_BIAS]));
    arrays[FOLD_OUTPUT] = array_of_output_like(request, &arrays[FOLD_INPUT]);
    arrays[FOLD_STATISTIC] = array_of_output(request, 1);
    arrays[FOLD_SECOND_STATISTIC] = array_of_output(request, 2);
    return FRL_OK;
}

static frl_status plan_norm(struct step_request *request, const char *name, struct fold_rule rule,
                            uint32_t axes)
{
    struct folding folding = {rule, axes};

    FRL_TRY(take_arrays(request, folding.arrays));
    FRL_TRY(add_fold(request, &folding));
    return accept_launches(request, name);
}

/* Along one axis, or along it and all that follow. */
static frl_status plan_along(struct step_request *request, const char *name, struct fold_rule rule,
                             int64_t named_axis, bool onward)
{
    int axis = 0;

    FRL_TRY(shape_axis(named_axis, request->call->inputs[0].shape.rank, &axis));
    return plan_norm(request, name, rule, onward ? ~0U << axis : 1U << axis);
}

frl_status gpu_plan_softmax(struct step_request *request)
{
    const struct softmax_params *params = request->call->params;
    const struct fold_rule rule = {FOLD_EXPONENTIALS,
                                   params->logarithm ? END_LOG_SOFTMAX : END_SOFTMAX};

    return plan_along(request, "softmax", rule, params->axis, params->flattens);
}

frl_status gpu_plan_hardmax(struct step_request *request)
{
    const struct ranking_params *params = request->call->params;

    if (request->call->opset < HARDMAX_SINGLE_AXIS_OPSET)
        return FRL_OK;
    return plan_along(request, "hardmax", (struct fold_rule){FOLD_EXTREME, END_HARDMAX},
                      params->axis, false);
}

frl_status gpu_plan_general_layer_norm(struct step_request *request)
{
    const struct layer_norm_params *params = request->call->params;
    const struct fold_rule rule = {FOLD_MOMENTS, END_STANDARD, .epsilon = params->epsilon};

    return plan_along(request, "norm", rule, params->axis, true);
}

/* The squares of float64 could overflow. */
frl_status gpu_plan_lp_norm(struct step_request *request)
{
    const struct lp_norm_params *params = request->call->params;
    const struct fold_rule rule = {params->order == 1 ? FOLD_MAGNITUDES : FOLD_SQUARES,
                                   END_UNIT_LENGTH};

    return is_float_call(request) ? plan_along(request, "norm", rule, params->axis, false) : FRL_OK;
}

frl_status gpu_plan_mean_variance_norm(struct step_request *request)
{
    const struct mean_variance_params *params = request->call->params;
    const struct fold_rule rule = {FOLD_MOMENTS, END_STANDARD_BY_SIGMA, .epsilon = params->epsilon};
    uint32_t axes = 0;

    FRL_TRY(argument_axes(&params->axes, request->call->inputs[0].shape.rank, &axes));
    return plan_norm(request, "norm", rule, axes ? axes : ~0U);
}

/* As [batch, group, channel of the group, ...]. */
frl_status gpu_plan_group_norm(struct step_request *request)
{
    const struct group_norm_params *params = request->call->params;
    const int rank = request->call->inputs[0].shape.rank;
    const int64_t groups = group_count(request->call);
    struct folding folding = {{FOLD_MOMENTS, END_STANDARD, .epsilon = params->epsilon}, ~0U << 2};
    struct array *arrays = folding.arrays;

    if (rank == MAX_RANK)
        return FRL_OK;
    FRL_TRY(take_arrays(request, arrays));
    for (int i = FOLD_INPUT; i <= FOLD_OUTPUT; i++)
        arrays[i] = array_split(arrays[i], 1, groups);
    for (int i = FOLD_SCALE; i <= FOLD_BIAS; i++)
        arrays[i] = array_extended(array_split(arrays[i], 0, groups), rank);
    FRL_TRY(add_fold(request, &folding));
    return accept_launches(request, "norm");
}

frl_status gpu_plan_lrn(struct step_request *request)
{
    const struct lrn_params *params = request->call->params;
    const struct shape *shape = &request->call->inputs[0].shape;
    struct array arrays[3] = {[2] = {.shape = *shape, .layout.strides = {0, 1}}};

    if (!is_float_call(request))
        return FRL_OK;
    FRL_TRY(array_of_input(request, 0, &arrays[1]));
    arrays[0] = array_of_output_like(request, &arrays[1]);
    const struct walk walk = walk_of_arrays(shape, arrays, 3);
    const struct lrn_arguments arguments = {
        .nest = nest_of(&walk, 1),
        .channels = shape->dims[1],
        .channel_stride = arrays[1].layout.strides[1],
        .before = (params->size - 1) / 2,
        .after = params->size / 2,
        .gain = params->alpha / (float)params->size,
        .beta = params->beta,
        .bias = params->bias,
    };

    FRL_TRY(add_launch(request, (struct launch){KERNEL_lrn, arguments.nest.count, &arguments,
                                                sizeof arguments, arrays, 2}));
    return accept_launches(request, "lrn");
}
