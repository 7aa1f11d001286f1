/* Transposed convolutions on the GPU. One product gives what each pixel adds through each tap, and
 * a kernel gathers that; for narrow groups the kernel multiplies too. */
#include "ops/nn/conv_transpose.h"
#include "backend/cuda/blas.h"
#include "backend/cuda/layers/windowed.h"

struct multiplied_step {
    struct window_step gather;
    struct blas_product product;
    int64_t products_offset;
};

static frl_status run_multiplied(const struct step_call *call)
{
    const struct multiplied_step *step = call->args;
    const struct window_arguments *conv = &step->gather.arguments;
    const int64_t size = (int64_t)frl_dtype_size(step->gather.weights.stored);
    const int64_t line_bytes = conv->window.taps * conv->group_filters * size;
    const char *weights = conv_weights_in(call, &step->gather.weights);
    char *products = scratch_at(call, step->products_offset);

    for (int64_t group = 0; group < conv->groups; group++) {
        struct blas_operands operands = {
            .left = (char *)call->inputs[FUSED_INPUT] + group * conv->group_channels * size,
            .right = weights + group * conv->group_channels * line_bytes,
            .output = products + group * conv->multiplied_pixels * line_bytes,
        };

        FRL_TRY(blas_multiply(call, &step->product, operands));
    }
    return window_step_launch(call, &step->gather, products);
}

static bool suits_product(const struct window_arguments *conv, int64_t pixels)
{
    /* A shallower sum costs less than writing its result and reading it again. */
    const int64_t least_depth = 16;
    const int64_t most_products = 1 << 29;
    const int64_t most_groups = 32; /* each is a launch */

    return conv->group_channels >= least_depth && conv->groups <= most_groups && pixels > 0 &&
           pixels <= most_products / conv->window.taps / conv->channels;
}

static frl_status accept_multiplied(struct step_request *request, const struct window_step *gather,
                                    int64_t pixels)
{
    const struct window_arguments *conv = &gather->arguments;
    const int64_t columns = conv->window.taps * conv->group_filters;
    struct multiplied_step step = {.gather = *gather};
    struct blas_problem problem = {
        .stored = gather->weights.stored,
        .rows = pixels,
        .columns = columns,
        .depth = conv->group_channels,
        .left_stride = conv->groups * conv->group_channels,
        .alignment = alignment_after(conv->group_channels | columns, gather->weights.stored),
        .batch = 1,
        .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
    };

    FRL_TRY(blas_choose(request, &problem, &step.product));
    step.products_offset = scratch_part(request, conv->groups * pixels * columns, problem.stored);
    step.gather.arguments.multiplied_pixels = pixels;
    return step_accept(request, "conv_transpose_product", run_multiplied, &step, sizeof step);
}

static frl_status plan_transposed(struct step_request *request)
{
    const struct conv_transpose_params *params = request->node->params;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    const int64_t pixels = input->dims[0] * shape_span(input, 2, input->rank);
    struct window_step step = {.arguments = {.groups = params->conv.groups,
                                             .group_channels = input->dims[1] / params->conv.groups,
                                             .group_filters = weights->dims[1]},
                               .has_weights = true};
    struct window window;

    FRL_TRY(conv_transpose_window(params, input, weights->dims + 2, &window));
    if (!is_float_call(request) || window.rank > GPU_SPATIAL)
        return FRL_OK;
    /* That is the window of the convolution which this one undoes. */
    for (int axis = 0; axis < window.rank; axis++) {
        window.axes[axis].output = window.axes[axis].input;
        window.axes[axis].input = input->dims[axis + 2];
    }
    FRL_TRY(use_conv_weights(request, WEIGHT_CHANNELS_LAST, &step.weights));
    step.kernel = kernel_for(KERNEL_transposed_conv_f32, step.weights.stored);
    FRL_TRY(window_step_prepare(request, &window, weights->dims[1], &step));
    return suits_product(&step.arguments, pixels)
               ? accept_multiplied(request, &step, pixels)
               : window_step_accept(request, "conv_transpose", &step);
}

frl_status gpu_lower_conv_transpose(struct lowering *lowering, const struct node *node,
                                    struct kernel *out)
{
    if (!has_gpu_weights(node)) {
        out->plan = plan_transposed;
        return FRL_OK;
    }
    int spatial = node->inputs[FUSED_WEIGHTS]->constant->view.shape.rank - 2;

    if (spatial < 1 || spatial > GPU_SPATIAL)
        return FRL_OK;
    return claim_weighted(lowering, node, WEIGHT_CHANNELS_LAST, 0, plan_transposed, out);
}
