/* Bringing both attention operators into one form. */
#include "ops/fused/attention.h"

static struct head_strides strides_of(const struct shape *shape, const struct layout *layout)
{
    const struct layout spread = layout_broadcast(shape, layout, &(struct shape){.rank = 4});

    return (struct head_strides){spread.strides[0], spread.strides[1], spread.strides[2],
                                 spread.strides[3]};
}

/* Of the standard's [batch, length, heads * size]. */
static struct head_strides packed_strides(const struct layout *layout, int64_t size)
{
    return (struct head_strides){layout->strides[0], size * layout->strides[2], layout->strides[1],
                                 layout->strides[2]};
}

static bool fused_problem(const struct op_call *call, struct attention_problem *out)
{
    const struct view *factor = &call->inputs[ATTENTION_KEY_FACTOR];
    const struct fused_attention_params *params = call->params;
    const struct shape *output = &call->outputs[0].shape;
    const int64_t *keys = call->inputs[ATTENTION_KEY].shape.dims;
    const int last = output->rank - 1;

    if (factor->dtype && !factor->data)
        return false;
    *out = (struct attention_problem){
        .images = shape_span(output, 0, last - 2),
        .heads = output->dims[last - 2],
        .queries = output->dims[last - 1],
        .keys = keys[last],
        .depth = keys[last - 1],
        .value_depth = output->dims[last],
        .group = 1,
        .before = MAX_ELEMENTS,
        .after = MAX_ELEMENTS,
        .visible = keys[last],
        .scale = params->scale *
                 (factor->dtype ? (float)element_get(factor->dtype, factor->data, 0) : 1),
        .zero_nan = params->zero_nan,
    };
    return true;
}

static bool standard_problem(const struct op_call *call, struct attention_problem *out)
{
    const struct attention_params *params = call->params;
    const bool has_presents = call->output_count == ATTENTION_SCORES;
    struct attention_geometry geometry;

    if ((!has_presents && (call->output_count > 1 || op_has_input(call, ATTENTION_PAST_KEY))) ||
        call->inputs[ATTENTION_VALUE].dtype != call->inputs[ATTENTION_QUERY].dtype ||
        attention_resolve(call, &geometry) != FRL_OK)
        return false;
    *out = (struct attention_problem){
        .is_standard = true,
        .images = geometry.query.batch,
        .heads = geometry.query.count,
        .queries = geometry.query.length,
        .keys = geometry.total,
        .depth = geometry.query.size,
        .value_depth = geometry.value.size,
        .group = geometry.query.count / geometry.key.count,
        .past = geometry.past,
        .before = params->before,
        .after = params->after,
        .visible = geometry.mask_length,
        .has_counts = op_has_input(call, ATTENTION_KEY_COUNTS),
        .has_presents = has_presents,
        .scale = (float)geometry.scale,
        .softcap = params->softcap,
    };
    return true;
}

bool attention_problem_of(const struct node *node, const struct op_call *call,
                          struct attention_problem *out)
{
    const struct shape *output = &call->outputs[0].shape;

    if (!(node->body.first ? fused_problem : standard_problem)(call, out))
        return false;
    /* Queries outside heads, so that the transposition which joins the heads again is a view. */
    out->output_layout = output->rank == 4 ? layout_in_order(output, (const int[]){0, 2, 1, 3})
                                           : layout_row_major(output);
    out->output = out->is_standard && output->rank == 3
                      ? packed_strides(&out->output_layout, out->value_depth)
                      : strides_of(output, &out->output_layout);
    return true;
}

struct head_strides attention_input_strides(const struct attention_problem *problem,
                                            const struct op_call *call, size_t input,
                                            const struct layout *layout)
{
    const struct shape *shape = &call->inputs[input].shape;

    if (problem->is_standard && input != ATTENTION_MASK && shape->rank == 3)
        return packed_strides(layout,
                              input == ATTENTION_VALUE ? problem->value_depth : problem->depth);
    const struct head_strides strides = strides_of(shape, layout);

    if (problem->is_standard || input != ATTENTION_KEY)
        return strides;
    return (struct head_strides){strides.image, strides.head, strides.feature, strides.token};
}
