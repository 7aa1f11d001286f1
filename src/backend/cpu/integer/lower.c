/* Which integer layers have tuned kernels, and their constants. */
#include "backend/cpu/integer/layer.h"
#include "backend/cpu/integer/plans.h"
#include "backend/cpu/integer/unfold.h"
#include "ops/operators.h"

struct roles {
    enum product_role input, input_zero, input_scale, weights, weight_zero, weight_scale;
};

static const struct roles product_roles = {.input = ROLE_A,
                                           .input_zero = ROLE_A_ZERO,
                                           .input_scale = ROLE_A_SCALE,
                                           .weights = ROLE_B,
                                           .weight_zero = ROLE_B_ZERO,
                                           .weight_scale = ROLE_B_SCALE};
static const struct roles conv_roles = {.input = ROLE_B,
                                        .input_zero = ROLE_B_ZERO,
                                        .input_scale = ROLE_B_SCALE,
                                        .weights = ROLE_A,
                                        .weight_zero = ROLE_A_ZERO,
                                        .weight_scale = ROLE_A_SCALE};

/* Left out, or a constant of one of these types with one element or a list of `count`. */
static bool is_list(const struct value *value, uint64_t dtypes, int64_t count)
{
    const struct view *view = value && value->constant ? &value->constant->view : NULL;

    return !value || (view && dtype_in(view->dtype, dtypes) && view->shape.rank <= 1 &&
                      (shape_count(&view->shape) == 1 || shape_count(&view->shape) == count));
}

/* Whether an input's scale or zero point is sure to be one element. */
static bool is_single(const struct value *value, uint64_t dtypes, size_t dynamic_output)
{
    return is_list(value, dtypes, 1) || (node_is(value->producer, &op_dynamic_quantize_linear) &&
                                         value->producer->outputs[dynamic_output] == value);
}

static bool read_geometry(const struct shape *weights, struct lowered_layer *layer)
{
    const struct integer_layer_params *params = &layer->params.layer;
    const bool by_columns = !layer->is_conv && !params->gemm.transpose_b;

    if (layer->is_conv ? weights->rank < 3 || weights->rank > 2 + MOST_AXES
                       : weights->rank != 2 || params->gemm.transpose_a)
        return false;
    layer->columns = weights->dims[by_columns];
    layer->channels = weights->dims[!by_columns];
    layer->groups = layer->is_conv ? params->conv.groups : 1;
    layer->unfolds = layer->is_conv && unfolding_suits(&params->conv, weights);
    layer->merges_taps =
        layer->is_conv && !layer->unfolds &&
        window_merges_taps(&params->conv, weights, ceil_div(layer->channels, WORD_BYTES));
    const int64_t tap_words = ceil_div(layer->channels, WORD_BYTES) *
                              (layer->merges_taps ? weights->dims[weights->rank - 1] : 1);

    /* Spills are counted in 32 bits. */
    return shape_count(weights) > 0 && shape_count(weights) < INT32_MAX / 2 &&
           tap_words <= MOST_TAP_WORDS && layer->columns % layer->groups == 0;
}

/* Element `column` of a list that has been made resident. */
static double list_element(const struct value *value, int64_t column, double otherwise)
{
    const struct view *view = value ? &value->constant->view : NULL;

    return view ? element_get(view->dtype, view->data, shape_count(&view->shape) > 1 ? column : 0)
                : otherwise;
}

static frl_status read_columns(struct region *region, const struct node *node,
                               const struct roles *roles, struct lowered_layer *layer,
                               uint32_t **zeros)
{
    const struct value *zero = integer_layer_input(node, roles->weight_zero);
    const struct value *scale = integer_layer_input(node, roles->weight_scale);
    const struct value *bias = layer->late_bias < 0 ? integer_layer_input(node, ROLE_BIAS) : NULL;
    const struct value *added = node->body.first ? node->inputs[INTEGER_ADDED_BIAS] : NULL;
    const struct value *lists[] = {zero, scale, bias, added};
    const bool bias_is_integer = bias && bias->constant->view.dtype == FRL_INT32;
    const int64_t count = layer->columns;
    uint32_t *integers = NULL;
    float *floats = NULL;

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        FRL_TRY(lists[i] ? constant_make_resident(lists[i]->constant) : FRL_OK);
    FRL_TRY(REGION_NEW(region, integers, 2 * count));
    FRL_TRY(REGION_NEW(region, floats, 2 * count));
    for (int64_t c = 0; c < count; c++) {
        integers[c] = (uint32_t)(int32_t)list_element(zero, c, 0);
        integers[count + c] = (uint32_t)(int32_t)list_element(bias_is_integer ? bias : NULL, c, 0);
        floats[c] = (float)list_element(scale, c, 1);
        floats[count + c] =
            (float)(list_element(bias_is_integer ? NULL : bias, c, 0) + list_element(added, c, 0));
    }
    *zeros = integers;
    layer->integer_biases = integers + count;
    layer->weight_scales = floats;
    layer->biases = floats + count;
    return FRL_OK;
}

static bool has_plain_operands(const struct node *node, const struct roles *roles,
                               const struct lowered_layer *layer)
{
    const int64_t columns = layer->columns;
    const uint64_t float32 = DTYPE_BIT(FRL_FLOAT32);

    return is_single(integer_layer_input(node, roles->input_scale), float32, 1) &&
           is_single(integer_layer_input(node, roles->input_zero), DTYPES_BYTE, 2) &&
           is_list(integer_layer_input(node, roles->weight_scale), float32, columns) &&
           is_list(integer_layer_input(node, roles->weight_zero), DTYPES_BYTE, columns) &&
           (layer->late_bias >= 0 ||
            is_list(integer_layer_input(node, ROLE_BIAS), float32 | DTYPE_BIT(FRL_INT32), columns));
}

/* With more taps, a sum might not be exact in float32. */
static bool is_depthwise(const struct shape *weights, const struct lowered_layer *layer)
{
    const int64_t most_taps = 256;

    return layer->groups > 1 && layer->groups == layer->columns && layer->channels == 1 &&
           weights->rank <= 4 && shape_span(weights, 2, weights->rank) <= most_taps;
}

/* They depend on the zero points, and are too small to be worth sharing. */
static frl_status widen_depthwise(struct lowering *lowering, const struct constant *weights,
                                  const uint32_t *zeros, struct lowered_layer *layer)
{
    FRL_AUTO(tensor) *bytes = NULL;
    const int64_t taps = shape_count(&weights->view.shape) / layer->columns;
    const int64_t chunk = CHUNK_VECTORS * kernels_of(lowering->backend)->lanes;
    float *floats = NULL;

    FRL_TRY(constant_read(weights, &bytes));
    FRL_TRY(REGION_NEW(lowering->region, floats, taps * round_up(layer->columns, chunk)));
    for (int64_t c = 0; c < layer->columns; c++) {
        for (int64_t tap = 0; tap < taps; tap++)
            floats[(c / chunk * taps + tap) * chunk + c % chunk] =
                (float)(element_get_int(bytes->view.dtype, bytes->view.data, c * taps + tap) -
                        (int32_t)zeros[c]);
    }
    layer->depthwise_weights = floats;
    return stacked_pack(lowering, &weights->view.shape, layer);
}

static frl_status pack_product(struct lowering *lowering, const struct constant *weights,
                               uint32_t *zeros, struct lowered_layer *layer)
{
    const struct shape *shape = &weights->view.shape;

    return integer_matrix_pack(
        lowering, weights,
        (struct weight_form){
            .details = {[FORM_GROUPS] = layer->groups,
                        [FORM_TAPS] = layer->unfolds
                                          ? 0
                                          : shape_span(shape, 2, shape->rank - layer->merges_taps),
                        [FORM_BY_COLUMNS] =
                            !layer->is_conv && !layer->params.layer.gemm.transpose_b}},
        zeros, &layer->matrix);
}

static frl_status keep_layer(struct lowering *lowering, const struct lowered_layer *layer,
                             struct kernel *out)
{
    struct lowered_layer *kept = NULL;

    FRL_TRY(REGION_NEW(lowering->region, kept, 1));
    *kept = *layer;
    out->state = kept;
    return FRL_OK;
}

frl_status cpu_lower_integer(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct integer_layer *kind = ((const struct integer_layer_params *)node->params)->layer;
    const struct roles *roles = kind->kind == LAYER_CONV ? &conv_roles : &product_roles;
    const struct constant *weights = integer_layer_input(node, roles->weights)->constant;
    const struct value *bias = integer_layer_input(node, ROLE_BIAS);
    /* A convolution's shape rule leaves it no other shape than a list. */
    const bool has_late_bias = kind->kind == LAYER_CONV && bias && !bias->constant;
    struct lowered_layer layer = {.is_conv = kind->kind == LAYER_CONV,
                                  .input = kind->inputs[roles->input] - 1,
                                  .input_zero = kind->inputs[roles->input_zero] - 1,
                                  .input_scale = kind->inputs[roles->input_scale] - 1,
                                  .late_bias = has_late_bias ? kind->inputs[ROLE_BIAS] - 1 : -1,
                                  .late_scale = -1};
    uint32_t *zeros = NULL;

    if (node->body.first)
        layer.params = *(const struct fused_integer_params *)node->params;
    else if (!fused_integer_start(node, &layer.params))
        return FRL_OK;
    if (kind->kind == LAYER_MATMUL && (!weights || weights->view.shape.rank > 2)) {
        layer.late_scale = kind->inputs[ROLE_B_SCALE] - 1;
        out->plan = integer_late_product_plan;
        return keep_layer(lowering, &layer, out);
    }
    if (!weights || !dtype_in(weights->view.dtype, DTYPES_BYTE) ||
        !read_geometry(&weights->view.shape, &layer) || !has_plain_operands(node, roles, &layer))
        return FRL_OK;
    FRL_TRY(read_columns(lowering->region, node, roles, &layer, &zeros));
    FRL_TRY(is_depthwise(&weights->view.shape, &layer)
                ? widen_depthwise(lowering, weights, zeros, &layer)
                : pack_product(lowering, weights, zeros, &layer));
    out->plan = layer.depthwise_weights ? integer_depthwise_plan : integer_product_plan;
    out->packed_inputs = INPUT_BIT(kind->inputs[roles->weights] - 1);
    return keep_layer(lowering, &layer, out);
}
