/* The operators that are one integer product, plain or fused, on the GPU. Both factors are laid out
 * with their depth contiguous, which for a convolution is channels-last. */
#include "ops/fused/integer.h"

#include <string.h>

#include "backend/cuda/kernels/layers/integer.h"
#include "backend/cuda/layers/windowed.h"

enum {
    NO_INPUT = -1
};

struct integer_step {
    struct integer_arguments arguments;
    int inputs[INTEGER_ROLE_COUNT];
    const void *packed; /* the right factor, if it is a constant */
    enum gpu_kernel kernel;
    struct grid grid;
    /* If it has a range_count, the left factor is first quantized into the scratch memory. */
    struct dynamic_codes_arguments dynamic;
    int64_t codes_offset;
};

/* What DynamicQuantizeMatMul has at the start of its scratch memory. */
struct dynamic_scratch {
    float ranges[2 * RANGE_BLOCKS];
    float scale;
    uint8_t zero;
};

static frl_status quantize_left(const struct step_call *call, struct integer_operand *operands)
{
    const struct integer_step *step = call->args;
    struct dynamic_codes_arguments dynamic = step->dynamic;
    struct dynamic_scratch *scratch = call->scratch;

    dynamic.values = call->inputs[0];
    dynamic.ranges = scratch->ranges;
    operands[INTEGER_LEFT_SCALE].data = dynamic.scale = &scratch->scale;
    operands[INTEGER_LEFT_ZERO].data = dynamic.zero = &scratch->zero;
    operands[INTEGER_LEFT].data = dynamic.codes = scratch_at(call, step->codes_offset);
    FRL_TRY(
        step_launch_grid(call, KERNEL_factor_range, (struct grid){dynamic.range_count}, &dynamic));
    return step_launch(call, KERNEL_factor_codes, max64(ceil_div(dynamic.count, GPU_PACK), 1),
                       &dynamic);
}

static frl_status run_integer(const struct step_call *call)
{
    const struct integer_step *step = call->args;
    struct integer_arguments arguments = step->arguments;

    for (int role = 0; role < INTEGER_ROLE_COUNT; role++)
        arguments.operands[role].data =
            step->inputs[role] == NO_INPUT ? NULL : call->inputs[step->inputs[role]];
    if (step->packed)
        arguments.operands[INTEGER_RIGHT].data = (void *)step->packed;
    arguments.operands[INTEGER_RESULT].data = call->outputs[0];
    if (step->dynamic.range_count)
        FRL_TRY(quantize_left(call, arguments.operands));
    return step_launch_grid(call, step->kernel, step->grid, &arguments);
}

static bool is_dynamic(const struct node *node)
{
    return node_is(node, "@DynamicQuantizeMatMul");
}

/* The core has a convolution's weights on the left, and the kernels have them on the right. */
static enum product_role core_role(const struct integer_layer *layer, int role)
{
    return (enum product_role)(layer->kind == LAYER_CONV && role < ROLE_BIAS ? role ^ 1 : role);
}

static void find_inputs(const struct node *node, int *inputs)
{
    static const int dynamic[ROLE_COUNT] = {0, 1, NO_INPUT, 3, NO_INPUT, 2, 4};
    const struct integer_layer *layer = ((const struct integer_layer_params *)node->params)->layer;

    for (int role = 0; role < ROLE_COUNT; role++)
        inputs[role] = is_dynamic(node) ? dynamic[role] : layer->inputs[core_role(layer, role)] - 1;
    inputs[INTEGER_LATE_BIAS] = node->body.first ? INTEGER_ADDED_BIAS : NO_INPUT;
    inputs[INTEGER_ADDEND] = node->body.first ? INTEGER_RESIDUAL : NO_INPUT;
    inputs[INTEGER_RESULT_SCALE] = layer->output_scale - 1;
    inputs[INTEGER_RESULT_ZERO] = layer->output_scale ? layer->output_scale : NO_INPUT;
    inputs[INTEGER_RESULT] = NO_INPUT;
}

/* The steps are the core's, which hold for any dense layout of each matrix. */
static void describe_matrices(const struct integer_product *product, struct integer_arguments *out)
{
    struct integer_operand *operands = out->operands, *result = &operands[INTEGER_RESULT];
    int64_t size = product->m * product->n;

    out->rows = product->m;
    out->columns = product->n;
    out->depth = out->channels = product->k;
    out->batch_rank = product->batch.rank;
    for (int role = 0; role < ROLE_COUNT; role++) {
        const struct product_operand *given = &product->operands[role];

        memcpy(operands[role].batch_steps, given->batch_steps, sizeof given->batch_steps);
        operands[role].row_step = given->row_step;
        operands[role].column_step = given->column_step;
    }
    operands[INTEGER_LEFT].row_step = operands[INTEGER_RIGHT].column_step = product->k;
    operands[INTEGER_LEFT].column_step = operands[INTEGER_RIGHT].row_step = 0;
    operands[INTEGER_LATE_BIAS].column_step = result->column_step = 1;
    result->row_step = product->n;
    for (int axis = product->batch.rank - 1; axis >= 0; axis--) {
        out->batch[axis] = product->batch.dims[axis];
        result->batch_steps[axis] = size;
        size *= product->batch.dims[axis];
    }
}

/* Items that share their right factor become rows of one, so that the tiles are full. */
static void merge_batch_into_rows(struct integer_arguments *arguments)
{
    for (int axis = arguments->batch_rank - 1; axis >= 0; axis--) {
        struct integer_operand *operands = arguments->operands;
        bool single = arguments->batch[axis] == 1;
        bool follows = operands[INTEGER_RIGHT].batch_steps[axis] == 0;

        for (int role = 0; role < INTEGER_ROLE_COUNT && arguments->rows > 1; role++)
            follows &=
                operands[role].batch_steps[axis] == arguments->rows * operands[role].row_step;
        if (!single && !follows)
            return;
        for (int role = 0; role < INTEGER_ROLE_COUNT && arguments->rows == 1 && !single; role++)
            operands[role].row_step = operands[role].batch_steps[axis];
        arguments->rows *= arguments->batch[axis];
        arguments->batch_rank--;
    }
}

static frl_status describe_convolution(const struct integer_layer *layer,
                                       const struct integer_product *product,
                                       struct integer_arguments *out)
{
    const int64_t groups = product->batch.dims[1];
    struct integer_operand *operands = out->operands;

    out->rows = product->batch.dims[0] * product->n;
    out->columns = product->m;
    out->depth = product->k;
    out->channels = product->operands[ROLE_A].view.shape.dims[1];
    out->batch_rank = 1;
    out->batch[0] = groups;
    for (int role = ROLE_A_ZERO; role < ROLE_COUNT; role++) {
        const struct product_operand *given = &product->operands[core_role(layer, role)];

        operands[role].batch_steps[0] = given->batch_steps[1];
        operands[role].column_step = given->row_step;
    }
    operands[INTEGER_LEFT] = (struct integer_operand){.batch_steps = {out->channels},
                                                      .row_step = groups * out->channels};
    operands[INTEGER_RIGHT] = (struct integer_operand){.batch_steps = {product->m * product->k},
                                                       .column_step = product->k};
    operands[INTEGER_RESULT] = operands[INTEGER_LATE_BIAS] =
        (struct integer_operand){.batch_steps = {product->m}, .column_step = 1};
    operands[INTEGER_RESULT].row_step = groups * product->m;
    return gpu_window_from(&product->window, &out->window);
}

/* Whether a factor's depth is its last axis but one. */
static bool is_depth_first(const struct integer_layer_params *params, int role, int rank)
{
    return rank > 1 &&
           (role == INTEGER_LEFT ? params->gemm.transpose_a : !params->gemm.transpose_b);
}

static struct layout layout_for(const struct step_request *request, int role,
                                const struct shape *shape)
{
    const struct integer_layer_params *params = request->call->params;
    struct layout layout = layout_row_major(shape);

    if (role == INTEGER_ADDEND)
        return request->outputs[0].layout;
    if (role > INTEGER_RIGHT)
        return layout;
    if (params->layer->kind == LAYER_CONV)
        return layout_channels_last(shape);
    if (is_depth_first(params, role, shape->rank)) {
        layout.strides[shape->rank - 1] = shape->dims[shape->rank - 2];
        layout.strides[shape->rank - 2] = 1;
    }
    return layout;
}

static frl_status use_operands(struct step_request *request, struct integer_step *step)
{
    const struct op_call *call = request->call;

    for (int role = 0; role < INTEGER_ROLE_COUNT; role++) {
        const int index = step->inputs[role];

        if (index == NO_INPUT || !op_has_input(call, (size_t)index)) {
            step->inputs[role] = NO_INPUT;
            continue;
        }
        frl_dtype stored = call->inputs[index].dtype;

        if (role != INTEGER_RIGHT || !step->packed) {
            FRL_TRY(request->use_input(request, (size_t)index, NULL));
            stored = request->inputs[index].stored;
            FRL_TRY(use_stored(request, (size_t)index, stored,
                               layout_for(request, role, &call->inputs[index].shape)));
        }
        step->arguments.operands[role].dtype = stored;
    }
    step->arguments.operands[INTEGER_RESULT].dtype = call->outputs[0].dtype;
    return FRL_OK;
}

static void plan_dynamic_codes(struct step_request *request, struct integer_step *step)
{
    struct integer_operand *operands = step->arguments.operands;
    int64_t count = shape_count(&request->call->inputs[0].shape);

    step->dynamic = (struct dynamic_codes_arguments){
        .dtype = operands[INTEGER_LEFT].dtype,
        .count = count,
        .range_count = (int)clamp64(count / GPU_BLOCK / GPU_PACK, 1, RANGE_BLOCKS),
    };
    operands[INTEGER_LEFT].dtype = operands[INTEGER_LEFT_ZERO].dtype = FRL_UINT8;
    operands[INTEGER_LEFT_SCALE].dtype = FRL_FLOAT32;
    scratch_part(request, sizeof(struct dynamic_scratch), FRL_UINT8);
    step->codes_offset = scratch_part(request, count, FRL_UINT8);
}

static struct gpu_holding gpu_holding_from(struct holding holding)
{
    return (struct gpu_holding){holding.dtype, holding.affine.scale, holding.affine.zero};
}

static void describe_stages(const struct node *node, struct integer_arguments *out)
{
    const struct fused_integer_params *params = node->params;

    out->first = (struct gpu_holding){FRL_FLOAT32, 1};
    if (!node->body.first)
        return;
    out->first_activation = params->first.activation;
    out->first = gpu_holding_from(params->first.result);
    out->addend = gpu_holding_from(params->residual);
    out->second_activation = params->second.activation;
    out->second = gpu_holding_from(params->second.result);
}

static void choose_kernel(const struct card *card, struct integer_step *step)
{
    /* With fewer filters in a group, a tile would be mostly empty. */
    const int64_t fewest_columns = 4;
    const struct integer_arguments *arguments = &step->arguments;
    int64_t items = 1;

    for (int axis = 0; axis < arguments->batch_rank; axis++)
        items *= arguments->batch[axis];
    int64_t large_tiles = items * ceil_div(arguments->rows, 64) * ceil_div(arguments->columns, 64);

    if (arguments->window.rank && arguments->columns < fewest_columns) {
        step->kernel = KERNEL_integer_direct;
        step->grid.blocks = ceil_div(items * arguments->rows * arguments->columns, GPU_BLOCK);
    } else if (large_tiles >= card->processors && min64(arguments->rows, arguments->columns) > 32) {
        step->kernel = KERNEL_integer_product_64;
        step->grid.blocks = large_tiles;
    } else {
        step->kernel = KERNEL_integer_product_32;
        step->grid.blocks =
            items * ceil_div(arguments->rows, 32) * ceil_div(arguments->columns, 32);
    }
}

static frl_status plan_integer(struct step_request *request)
{
    const struct integer_layer *layer =
        ((const struct integer_layer_params *)request->call->params)->layer;
    struct view quantized[ROLE_COUNT], output;
    const struct op_call call =
        is_dynamic(request->node) ? dynamic_matmul_call(request->call, quantized) : *request->call;
    struct integer_step step = {.packed = request->state};
    struct integer_arguments *arguments = &step.arguments;
    struct integer_product product;

    FRL_TRY(integer_layer_resolve(&call, &product, &output));
    if (product.window.rank > GPU_SPATIAL)
        return FRL_OK;
    if (layer->kind == LAYER_CONV) {
        FRL_TRY(describe_convolution(layer, &product, arguments));
        request->outputs[0].layout = layout_channels_last(&output.shape);
    } else {
        describe_matrices(&product, arguments);
        merge_batch_into_rows(arguments);
    }
    arguments->operands[INTEGER_ADDEND] = arguments->operands[INTEGER_RESULT];
    arguments->alpha = product.alpha;
    describe_stages(request->node, arguments);
    find_inputs(request->node, step.inputs);
    FRL_TRY(use_operands(request, &step));
    if (is_dynamic(request->node))
        plan_dynamic_codes(request, &step);
    choose_kernel(gpu_of(request->backend)->card, &step);
    return step_accept(request, "integer_product", run_integer, &step, sizeof step);
}

frl_status gpu_lower_integer(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct integer_layer_params *params = node->params;
    const bool is_conv = params->layer->kind == LAYER_CONV;
    int inputs[INTEGER_ROLE_COUNT];

    find_inputs(node, inputs);
    const struct constant *weights = node->inputs[inputs[INTEGER_RIGHT]]->constant;
    const int rank = weights ? weights->view.shape.rank : 0;

    out->plan = plan_integer;
    if (!weights || !dtype_in(weights->view.dtype, DTYPES_BYTE) ||
        shape_count(&weights->view.shape) == 0 ||
        (is_conv ? rank < 3 || rank > 2 + GPU_SPATIAL : rank != 2))
        return FRL_OK;
    enum weight_order order =
        is_depth_first(params, INTEGER_RIGHT, rank) ? WEIGHT_TRANSPOSED : WEIGHT_AS_IS;

    out->packed_inputs = INPUT_BIT(inputs[INTEGER_RIGHT]);
    return pack_weight(lowering, weights, is_conv ? WEIGHT_CHANNELS_LAST : order, 0, &out->state);
}
