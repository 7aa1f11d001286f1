/* Casting quantized matrix products and convolutions as an integer product. */
#include "ops/quantize/integer_layers.h"

#include <math.h>

#include "ops/quantize/linear.h"

static frl_status layer_parse(const struct node *node, struct region *region, void *params)
{
    struct integer_layer_params *own = params;

    own->layer = node->op->variant;
    own->gemm.alpha = 1;
    if (own->layer->kind == LAYER_CONV)
        return conv_parse(node, region, &own->conv);
    if (own->layer->kind == LAYER_MATMUL)
        return FRL_OK;
    FRL_TRY(attribute_bool(node, "transA", &own->gemm.transpose_a));
    FRL_TRY(attribute_bool(node, "transB", &own->gemm.transpose_b));
    return attribute_float(node, "alpha", &own->gemm.alpha);
}

static const char *role_name(const struct integer_layer *layer, enum product_role role)
{
    static const char *const names[][ROLE_COUNT] = {
        {"A", "B", "A's zero point", "B's zero point", "A's scale", "B's scale", "the bias"},
        {"the filter", "the input", "the filter's zero point", "the input's zero point",
         "the filter's scale", "the input's scale", "the bias"},
    };

    return names[layer->kind == LAYER_CONV][role];
}

static frl_status take_operands(const struct op_call *call, const struct integer_layer *layer,
                                struct product_operand *operands)
{
    for (enum product_role role = 0; role < ROLE_COUNT; role++) {
        if (!layer->inputs[role] || !op_has_input(call, layer->inputs[role] - 1U))
            continue;
        const struct view *view = &call->inputs[layer->inputs[role] - 1];
        uint64_t dtypes = role < ROLE_A_SCALE ? DTYPES_BYTE : DTYPES_SCALE;

        FRL_TRY(argument_check_dtype(view, role == ROLE_BIAS ? layer->bias_dtypes : dtypes,
                                     role_name(layer, role)));
        operands[role].view = *view;
        if (role != ROLE_A_ZERO && role != ROLE_B_ZERO)
            continue;
        frl_dtype wanted = operands[role == ROLE_A_ZERO ? ROLE_A : ROLE_B].view.dtype;

        OP_CHECK(view->dtype == wanted, "%s is %s, but must be %s", role_name(layer, role),
                 frl_dtype_name(view->dtype), frl_dtype_name(wanted));
    }
    return FRL_OK;
}

/* Reads the operand as `shape`, which broadcasts to [batch..., rows, columns]. */
static void place(struct integer_product *product, enum product_role role,
                  const struct shape *shape)
{
    struct product_operand *operand = &product->operands[role];
    int64_t stride = 1;

    for (int back = 1; back <= shape->rank; back++) {
        int64_t size = shape->dims[shape->rank - back];
        int64_t step = size == 1 ? 0 : stride;

        if (back > 2)
            operand->batch_steps[product->batch.rank + 2 - back] = step;
        else
            *(back == 1 ? &operand->column_step : &operand->row_step) = step;
        stride *= size;
    }
}

static struct shape transposed_if(bool transpose, const struct shape *matrix)
{
    return transpose ? (struct shape){2, {matrix->dims[1], matrix->dims[0]}} : *matrix;
}

static void place_matrix(struct integer_product *product, enum product_role role, bool transpose)
{
    struct product_operand *operand = &product->operands[role];
    struct shape shape = operand->view.shape;

    if (role == ROLE_B && shape.rank == 1)
        shape = (struct shape){2, {shape.dims[0], 1}};
    place(product, role, &shape);
    if (transpose) {
        int64_t row_step = operand->row_step;

        operand->row_step = operand->column_step;
        operand->column_step = row_step;
    }
}

static frl_status resolve_matmul(const struct integer_layer_params *params,
                                 struct integer_product *product, struct shape *output)
{
    const struct shape *a = &product->operands[ROLE_A].view.shape;
    const struct shape *b = &product->operands[ROLE_B].view.shape;
    struct matmul_geometry geometry;

    OP_CHECK(params->layer->kind != LAYER_GEMM || (a->rank == 2 && b->rank == 2),
             "%s and %s must be matrices", shape_format(a).text, shape_format(b).text);
    struct shape left = transposed_if(params->gemm.transpose_a, a);
    struct shape right = transposed_if(params->gemm.transpose_b, b);

    FRL_TRY(matmul_resolve(&left, &right, &geometry));
    product->batch = geometry.batch;
    product->m = geometry.m;
    product->n = geometry.n;
    product->k = geometry.k;
    place_matrix(product, ROLE_A, params->gemm.transpose_a);
    place_matrix(product, ROLE_B, params->gemm.transpose_b);
    for (enum product_role role = ROLE_A_ZERO; role < ROLE_COUNT; role++) {
        const struct shape *given = &product->operands[role].view.shape;
        bool by_row = role == ROLE_A_ZERO || role == ROLE_A_SCALE;
        struct shape shape =
            by_row && given->rank == 1 ? (struct shape){2, {given->dims[0], 1}} : *given;
        struct shape widest = product->batch;

        widest.dims[widest.rank++] = by_row || role == ROLE_BIAS ? product->m : 1;
        widest.dims[widest.rank++] = by_row ? 1 : product->n;
        OP_CHECK(shape_broadcasts_to(&shape, &widest), "%s, %s, does not broadcast to %s",
                 role_name(params->layer, role), shape_format(given).text,
                 shape_format(&widest).text);
        place(product, role, &shape);
    }
    *output = geometry.output;
    return FRL_OK;
}

static frl_status resolve_conv(const struct integer_layer_params *params,
                               struct integer_product *product, struct shape *output)
{
    const struct shape *weights = &product->operands[ROLE_A].view.shape;
    const struct shape *image = &product->operands[ROLE_B].view.shape;
    int64_t groups = params->conv.groups;

    FRL_TRY(conv_window(&params->conv, image, weights, &product->window));
    *output = window_output_shape(&product->window, image->dims[0], weights->dims[0]);
    FRL_TRY(shape_check(output));
    product->batch = (struct shape){2, {image->dims[0], groups}};
    product->m = weights->dims[0] / groups;
    product->n = shape_span(output, 2, output->rank);
    product->k = shape_span(weights, 1, weights->rank);
    place(product, ROLE_A, &(struct shape){3, {groups, product->m, product->k}});
    place(product, ROLE_B,
          &(struct shape){
              4, {image->dims[0], groups, weights->dims[1], shape_span(image, 2, image->rank)}});
    for (enum product_role role = ROLE_A_ZERO; role < ROLE_COUNT; role++) {
        const struct view *view = &product->operands[role].view;
        bool by_filter = role != ROLE_B_ZERO && role != ROLE_B_SCALE;

        if (view->dtype == FRL_UNDEFINED || (role != ROLE_BIAS && shape_count(&view->shape) == 1))
            continue;
        OP_CHECK(by_filter && view->shape.rank == 1 && view->shape.dims[0] == weights->dims[0],
                 "%s, %s, must have one element%s", role_name(params->layer, role),
                 shape_format(&view->shape).text, by_filter ? " for each filter" : "");
        place(product, role, &(struct shape){3, {groups, product->m, 1}});
    }
    return FRL_OK;
}

frl_status integer_layer_resolve(const struct op_call *call, struct integer_product *product,
                                 struct view *output)
{
    const struct integer_layer_params *params = call->params;
    const struct integer_layer *layer = params->layer;

    *product = (struct integer_product){.alpha = params->gemm.alpha};
    FRL_TRY(take_operands(call, layer, product->operands));
    output->dtype =
        layer->inputs[ROLE_A_SCALE] ? product->operands[ROLE_A_SCALE].view.dtype : FRL_INT32;
    if (layer->output_scale) {
        const struct view *pair = &call->inputs[layer->output_scale - 1];

        OP_CHECK((pair[0].dtype == FRL_UNDEFINED) == (pair[1].dtype == FRL_UNDEFINED),
                 "the output needs both a scale and a zero point, or neither");
        product->output_affine = pair->dtype == FRL_UNDEFINED ? NULL : pair;
    }
    if (product->output_affine) {
        output->dtype = product->output_affine[1].dtype;
        FRL_TRY(argument_check_dtype(output, DTYPES_BYTE, "an output"));
        FRL_TRY(affine_check(product->output_affine, output->dtype, "the output"));
    }
    return layer->kind == LAYER_CONV ? resolve_conv(params, product, &output->shape)
                                     : resolve_matmul(params, product, &output->shape);
}

static frl_status layer_shape(const struct op_call *call)
{
    struct integer_product product;

    return integer_layer_resolve(call, &product, call->outputs);
}

static frl_status layer_run(const struct op_call *call)
{
    struct integer_product product;
    struct view output = {0};

    FRL_TRY(integer_layer_resolve(call, &product, &output));
    return product_run(&product, call->outputs, call->pool);
}

double integer_layer_flops(const struct op_call *call)
{
    const struct integer_layer_params *params = call->params;
    const struct shape *a = &call->inputs[params->layer->inputs[ROLE_A] - 1].shape;
    int64_t depth = params->layer->kind == LAYER_CONV
                        ? shape_span(a, 1, a->rank)
                        : a->dims[params->gemm.transpose_a ? 0 : a->rank - 1];

    return 2 * (double)shape_count(&call->outputs[0].shape) * (double)depth;
}

bool affine_constants(struct value *const *pair, struct affine *affine, frl_dtype *dtype)
{
    struct view views[2];

    for (int i = 0; i < 2; i++) {
        if (!pair[i] || !pair[i]->constant)
            return false;
        views[i] = pair[i]->constant->view;
        if (views[i].shape.rank > 1 || shape_count(&views[i].shape) != 1)
            return false;
    }
    if (views[0].dtype != FRL_FLOAT32 || !dtype_in(views[1].dtype, DTYPES_BYTE))
        return false;
    *affine = affine_read(views);
    *dtype = views[1].dtype;
    return isnormal(affine->scale) && affine->scale > 0;
}

/* Passes DynamicQuantizeMatMul's call to `step` as MatMulIntegerToFloat's, with A quantized. */
static frl_status call_quantized(const struct op_call *call, void *codes, struct affine affine,
                                 frl_status (*step)(const struct op_call *call))
{
    uint8_t zero = (uint8_t)affine.zero;
    struct view inputs[] = {
        {FRL_UINT8, call->inputs[0].shape, codes},
        call->inputs[1],
        {FRL_FLOAT32, {0}, &affine.scale},
        call->inputs[2],
        {FRL_UINT8, {0}, &zero},
        call->inputs[3],
        call->inputs[4],
    };
    struct op_call quantized = *call;

    quantized.inputs = inputs;
    quantized.input_count = COUNT_OF(inputs);
    return step(&quantized);
}

static frl_status dynamic_matmul_shape(const struct op_call *call)
{
    return call_quantized(call, NULL, (struct affine){0}, layer_shape);
}

static frl_status dynamic_matmul_run(const struct op_call *call)
{
    FRL_BUFFER(uint8_t) *codes = NULL;
    const struct view *a = &call->inputs[0];

    FRL_TRY(MEMORY_NEW(codes, shape_count(&a->shape)));
    struct affine affine =
        quantize_dynamically(a, &(struct view){FRL_UINT8, a->shape, codes}, call->pool);

    return call_quantized(call, codes, affine, layer_run);
}

/* In the order of the roles: A, B, their zero points, their scales, the bias. */
static const struct integer_layer matmul_integer = {LAYER_MATMUL, {1, 2, 3, 4}};
static const struct integer_layer qlinear_matmul = {
    .kind = LAYER_MATMUL, .inputs = {1, 4, 3, 6, 2, 5}, .output_scale = 7};
static const struct integer_layer conv_integer = {LAYER_CONV, {2, 1, 4, 3}};
static const struct integer_layer qlinear_conv = {.kind = LAYER_CONV,
                                                  .inputs = {4, 1, 6, 3, 5, 2, 9},
                                                  .output_scale = 7,
                                                  .bias_dtypes = DTYPE_BIT(FRL_INT32)};
static const struct integer_layer qgemm = {.kind = LAYER_GEMM,
                                           .inputs = {1, 4, 3, 6, 2, 5, 7},
                                           .output_scale = 8,
                                           .bias_dtypes = DTYPE_BIT(FRL_INT32)};
static const struct integer_layer matmul_to_float = {
    .kind = LAYER_MATMUL, .inputs = {1, 2, 5, 6, 3, 4, 7}, .bias_dtypes = DTYPES_SCALE};
static const struct integer_layer conv_to_float = {.kind = LAYER_CONV,
                                                   .inputs = {2, 1, 6, 5, 4, 3, 7},
                                                   .bias_dtypes = DTYPE_BIT(FRL_FLOAT32) |
                                                                  DTYPE_BIT(FRL_INT32)};

#define LAYER(op_name, layer, least, most)                                                  \
    .name = (op_name), .variant = &(layer), .min_inputs = (least), .max_inputs = (most),    \
    .min_outputs = 1, .max_outputs = 1, .params_size = sizeof(struct integer_layer_params), \
    .parse = layer_parse, .flops = integer_layer_flops
#define STANDARD .since = 10, .shape = layer_shape, .run = layer_run
#define MICROSOFT .domain = MICROSOFT_DOMAIN, .shape = layer_shape, .run = layer_run

const struct op op_matmul_integer = {LAYER("MatMulInteger", matmul_integer, 2, 4), STANDARD};
const struct op op_qlinear_matmul = {LAYER("QLinearMatMul", qlinear_matmul, 8, 8), STANDARD,
                                     .flags = OP_QUANTIZES};
const struct op op_conv_integer = {LAYER("ConvInteger", conv_integer, 2, 4), STANDARD};
const struct op op_qlinear_conv = {LAYER("QLinearConv", qlinear_conv, 8, 9), STANDARD,
                                   .flags = OP_QUANTIZES};
const struct op op_qgemm = {LAYER("QGemm", qgemm, 6, 9), MICROSOFT, .flags = OP_QUANTIZES};
const struct op op_matmul_integer_to_float = {LAYER("MatMulIntegerToFloat", matmul_to_float, 4, 7),
                                              MICROSOFT};
const struct op op_dynamic_quantize_matmul = {
    LAYER("DynamicQuantizeMatMul", matmul_to_float, 3, 5),
    .domain = MICROSOFT_DOMAIN,
    .dtypes = DTYPE_BIT(FRL_FLOAT32),
    .flags = OP_QUANTIZES,
    .shape = dynamic_matmul_shape,
    .run = dynamic_matmul_run,
};
/* What MatMulIntegerToFloat is to MatMul. Only passes make it. */
const struct op op_conv_integer_to_float = {LAYER("ConvIntegerToFloat", conv_to_float, 4, 7),
                                            .domain = FUSED_DOMAIN, .shape = layer_shape,
                                            .run = layer_run};
