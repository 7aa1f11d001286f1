/* The QLinear operators that are no product, on the GPU. Each dequantizes, computes and quantizes
 * in one kernel, and keeps its input's layout. */
#include "ops/quantize/qlinear.h"
#include "backend/cuda/kernels/layers/qlinear.h"
#include "backend/cuda/layers/windowed.h"
#include "ops/index/axis.h"

enum {
    TRIPLE = 3, /* inputs: a tensor, its scale and its zero point */
    CONCAT_FIRST_TENSOR = 2
};

struct qlinear_launch {
    struct qlinear_arguments arguments;
    /* By operand, the input that is its scale. Its zero point follows; an input's codes precede. */
    size_t scales[QLINEAR_OPERANDS];
    int operand_count;
    int64_t output_offset;
};

struct qlinear_step {
    enum gpu_kernel kernel;
    const struct qlinear_launch *launches;
    size_t count;
};

static frl_status run_qlinear(const struct step_call *call)
{
    const struct qlinear_step *step = call->args;

    for (size_t i = 0; i < step->count; i++) {
        const struct qlinear_launch *launch = &step->launches[i];
        struct qlinear_arguments arguments = launch->arguments;

        for (int operand = 0; operand < launch->operand_count; operand++) {
            size_t scale = launch->scales[operand];

            arguments.walk.data[operand] = operand == 0
                                               ? (char *)call->outputs[0] + launch->output_offset
                                               : call->inputs[scale - 1];
            arguments.meanings[operand].scale = call->inputs[scale];
            arguments.meanings[operand].zero = call->inputs[scale + 1];
        }
        FRL_TRY(step_launch(call, step->kernel, arguments.walk.count * max64(arguments.lanes, 1),
                            &arguments));
    }
    return FRL_OK;
}

static frl_status use_all(struct step_request *request)
{
    for (size_t i = 0; i < request->call->input_count; i++)
        FRL_TRY(request->use_input(request, i, NULL));
    return FRL_OK;
}

static frl_status accept_launches(struct step_request *request, enum gpu_kernel kernel,
                                  struct qlinear_launch *launches, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        launches[i].arguments.dtype = request->call->outputs[0].dtype;
        for (int operand = 0; operand < launches[i].operand_count; operand++)
            launches[i].arguments.meanings[operand].scale_dtype =
                request->inputs[launches[i].scales[operand]].stored;
    }
    return step_accept(request, "qlinear", run_qlinear,
                       &(struct qlinear_step){kernel, launches, count},
                       sizeof(struct qlinear_step));
}

static struct scalar_function function_of(const struct node *node)
{
    if (node_is(node, "@QLinearLeakyRelu"))
        return (struct scalar_function){
            SCALAR_LEAKY_RELU, ((const struct qlinear_leaky_relu_params *)node->params)->alpha};
    if (node_is(node, "@QLinearSigmoid"))
        return (struct scalar_function){SCALAR_SIGMOID};
    return (struct scalar_function){node_is(node, "@QLinearAdd") ? SCALAR_ADD : SCALAR_MUL};
}

frl_status gpu_plan_qlinear_map(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *output = &call->outputs[0].shape;
    const size_t tensors = call->input_count / TRIPLE;
    struct walk walk = walk_start(output);
    struct qlinear_launch *launch = NULL;

    FRL_TRY(REGION_NEW(request->region, launch, 1));
    FRL_TRY(use_all(request));
    for (size_t i = tensors; i-- > 0;) {
        if (shape_equal(&call->inputs[TRIPLE * i].shape, output))
            request->outputs[0].layout = layout_like(output, &request->inputs[TRIPLE * i].layout);
    }
    walk_add(&walk, output, &request->outputs[0].layout);
    for (size_t i = 0; i < tensors; i++)
        walk_add(&walk, &call->inputs[TRIPLE * i].shape, &request->inputs[TRIPLE * i].layout);
    walk_simplify(&walk);
    *launch = (struct qlinear_launch){
        .arguments = {.walk = gpu_walk_from(&walk), .function = function_of(request->node)},
        .scales = {TRIPLE * tensors, 1, TRIPLE + 1},
        .operand_count = (int)tensors + 1,
    };
    return accept_launches(request, KERNEL_qlinear_map, launch, 1);
}

frl_status gpu_plan_qlinear_concat(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *shape = &call->outputs[0].shape;
    const size_t count = call->input_count / TRIPLE;
    struct layout *output = &request->outputs[0].layout;
    struct qlinear_launch *launches = NULL;
    int64_t position = 0;
    int axis = 0;

    FRL_TRY(shape_axis(((const struct axis_params *)call->params)->axis, shape->rank, &axis));
    FRL_TRY(REGION_NEW(request->region, launches, count));
    FRL_TRY(use_all(request));
    if (shape->rank > 2 && request->inputs[CONCAT_FIRST_TENSOR].layout.strides[1] == 1)
        *output = layout_channels_last(shape);
    for (size_t i = 0; i < count; i++) {
        const size_t index = CONCAT_FIRST_TENSOR + TRIPLE * i;
        const struct shape *piece = &call->inputs[index].shape;
        struct walk walk = walk_of_copy(piece, output, &request->inputs[index].layout);

        launches[i] = (struct qlinear_launch){.arguments.walk = gpu_walk_from(&walk),
                                              .scales = {0, index + 1},
                                              .operand_count = 2,
                                              .output_offset = position * output->strides[axis]};
        position += piece->dims[axis];
    }
    return accept_launches(request, KERNEL_qlinear_map, launches, count);
}

frl_status gpu_plan_qlinear_average(struct step_request *request)
{
    const struct qlinear_layer_params *params = request->call->params;
    const struct view *input = &request->call->inputs[0];
    const struct shape *output = &request->call->outputs[0].shape;
    struct qlinear_launch *launch = NULL;
    struct window window;

    if (params->channels_last || input->shape.rank > 2 + GPU_SPATIAL)
        return FRL_OK;
    FRL_TRY(pooling_window(&params->pooling, &input->shape, &window));
    FRL_TRY(REGION_NEW(request->region, launch, 1));
    FRL_TRY(use_all(request));
    FRL_TRY(step_use_as(request, 0, layout_channels_last(&input->shape)));
    request->outputs[0].layout = layout_channels_last(output);
    *launch = (struct qlinear_launch){
        .arguments = {.walk.count = shape_count(output),
                      .channels = output->dims[1],
                      .count_padding = params->pooling.count_padding},
        .scales = {TRIPLE, 1},
        .operand_count = 2,
    };
    FRL_TRY(gpu_window_from(&window, &launch->arguments.window));
    launch->arguments.lanes = launch->arguments.window.taps >= GPU_WARP ? GPU_WARP : 1;
    return accept_launches(request, KERNEL_qlinear_average, launch, 1);
}
