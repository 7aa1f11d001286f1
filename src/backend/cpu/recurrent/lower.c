/* Which recurrent layers have tuned kernels, and their weights. */
#include "backend/cpu/recurrent/plans.h"
#include "backend/cpu/recurrent/products.h"
#include "ops/quantize/codes.h"

/* As `details[0]` matrices. */
static frl_status pack_floats(const struct backend *backend, const struct weight_form *form,
                              const struct view *weight, struct tensor **out)
{
    const struct cpu_kernels *kernels = kernels_of(backend);
    const int64_t count = form->details[0], depth = weight->shape.dims[2];
    const int64_t columns = shape_span(&weight->shape, 0, 2) / count;

    FRL_TRY(tensor_create(
        FRL_FLOAT32, &(struct shape){2, {count, packed_floats(kernels, depth, columns)}}, out));
    recurrent_pack(kernels, weight->data, count, columns, depth, (*out)->view.data);
    return FRL_OK;
}

static const struct view *constant_view(const struct value *value)
{
    return value && value->constant ? &value->constant->view : NULL;
}

/* `pair` is the scale and the zero point. The shape rule asks the same, but only later. */
static bool are_codes(const struct view *weights, struct value *const *pair)
{
    const int64_t *dims = weights->shape.dims;

    for (int i = 0; i < 2; i++) {
        const struct view *list = constant_view(pair[i]);

        if (!list || list->dtype != (i == 0 ? FRL_FLOAT32 : weights->dtype) ||
            !(shape_equal(&list->shape, &(struct shape){1, {dims[0]}}) ||
              shape_equal(&list->shape, &(struct shape){2, {dims[0], dims[2]}})))
            return false;
    }
    return dtype_in(weights->dtype, DTYPES_BYTE) && dims[1] <= MOST_TAP_WORDS * WORD_BYTES &&
           shape_count(&weights->shape) < INT32_MAX / 2;
}

static bool can_pack(const struct node *node, int index, int scale)
{
    const struct layer_params *layer = node->params;
    const struct view *view = constant_view(node->inputs[index]);

    if (!view || view->shape.rank != 3 || shape_count(&view->shape) == 0 ||
        view->shape.dims[layer->is_quantized ? 2 : 1] % layer->gate_count != 0)
        return false;
    return layer->is_quantized ? are_codes(view, node->inputs + scale)
                               : dtype_computed(view->dtype) == FRL_FLOAT32;
}

static frl_status pack_codes(struct lowering *lowering, const struct constant *weights,
                             struct value *const *pair, int64_t count, struct layer_matrix *out)
{
    const int64_t width = weights->view.shape.dims[2],
                  columns = weights->view.shape.dims[0] * width;
    uint32_t *zeros = NULL;
    float *scales = NULL;

    FRL_TRY(constant_make_resident(pair[0]->constant));
    FRL_TRY(constant_make_resident(pair[1]->constant));
    FRL_TRY(REGION_NEW(lowering->region, zeros, columns));
    FRL_TRY(REGION_NEW(lowering->region, scales, columns));
    for (int64_t c = 0; c < columns; c++) {
        scales[c] = (float)layer_column_value(constant_view(pair[0]), c / width, c % width);
        zeros[c] =
            (uint32_t)(int32_t)layer_column_value(constant_view(pair[1]), c / width, c % width);
    }
    FRL_TRY(integer_matrix_pack(
        lowering, weights,
        (struct weight_form){
            .details = {[FORM_GROUPS] = count, [FORM_TAPS] = 1, [FORM_BY_COLUMNS] = true}},
        zeros, &out->codes));
    out->panels = out->codes.weights->panels;
    out->scales = scales;
    return FRL_OK;
}

static frl_status pack_matrix(struct lowering *lowering, const struct node *node, int index,
                              int scale, struct layer_matrix *out)
{
    const struct layer_params *layer = node->params;
    const struct constant *weights = node->inputs[index]->constant;
    const int64_t count = index == LAYER_R ? weights->view.shape.dims[0] * layer->gate_count : 1;
    const void *packed = NULL;

    if (layer->is_quantized)
        return pack_codes(lowering, weights, node->inputs + scale, count, out);
    FRL_TRY(
        lowering->pack(lowering, weights, &(struct weight_form){pack_floats, {count}}, &packed));
    out->panels = packed;
    return FRL_OK;
}

frl_status cpu_lower_recurrent(struct lowering *lowering, const struct node *node,
                               struct kernel *out)
{
    struct recurrent_weights *weights = NULL;

    if (!can_pack(node, LAYER_W, LAYER_W_SCALE) || !can_pack(node, LAYER_R, LAYER_R_SCALE))
        return FRL_OK;
    FRL_TRY(REGION_NEW(lowering->region, weights, 1));
    FRL_TRY(pack_matrix(lowering, node, LAYER_W, LAYER_W_SCALE, &weights->input));
    FRL_TRY(pack_matrix(lowering, node, LAYER_R, LAYER_R_SCALE, &weights->state));
    *out = (struct kernel){cpu_plan_recurrent, weights, INPUT_BIT(LAYER_W) | INPUT_BIT(LAYER_R)};
    return FRL_OK;
}
