/* Dense and grouped convolution, channels-last: a product whose rows are found tap by tap. */
#include <string.h>

#include "backend/cpu/conv.h"
#include "backend/cpu/window_rows.h"

struct conv_args {
    struct window_rows rows;
    const float *packed;
    struct addends addends;
    /* Behind the tables in the scratch memory: zeros for the taps in the padding, or the padded
     * copy; and then the input in bfloat16. */
    size_t table_bytes, extra_bytes;
    struct walk padding_walk;
    int64_t padding_offset;
    struct narrowing narrowing;
};

static frl_status pack_conv(const struct backend *backend, const struct weight_form *form,
                            const struct view *weight, struct tensor **out)
{
    FRL_BUFFER(float) *reordered = NULL;
    const struct cpu_kernels *kernels = kernels_of(backend);
    const int64_t groups = form->details[0];
    const bool narrows = form->details[1];
    struct shape shape = {3,
                          {weight->shape.dims[0], weight->shape.dims[1],
                           shape_span(&weight->shape, 2, weight->shape.rank)}};
    struct layout channels_last = layout_channels_last(&shape);
    struct walk walk = walk_of_copy(&shape, &channels_last, NULL);
    int64_t depth = shape.dims[1] * shape.dims[2] / (1 + narrows);
    int64_t filters = shape.dims[0] / groups;
    int64_t group_floats = packed_floats(kernels, depth, filters);

    FRL_TRY(MEMORY_NEW(reordered, shape_count(&shape)));
    FRL_TRY(tensor_create(FRL_FLOAT32, &(struct shape){2, {groups, group_floats}}, out));
    walk_copy(&walk, sizeof(float), reordered, weight->data, NULL);
    if (narrows)
        FRL_TRY(narrow_weights(backend, &reordered, shape_count(&shape)));
    for (int64_t group = 0; group < groups; group++) {
        gemm_pack(kernels,
                  &(struct matrix){reordered + group * filters * depth, depth, filters, 1, depth},
                  (float *)(*out)->view.data + group * group_floats);
    }
    return FRL_OK;
}

static frl_status run_conv(const struct step_call *call)
{
    const struct conv_args *args = call->args;
    char *extra = memset((char *)call->scratch + args->table_bytes, 0, args->extra_bytes);
    struct gemm_job job = {
        .plan = &args->rows.plan,
        .input = args->rows.is_padded ? (void *)extra : call->inputs[FUSED_INPUT],
        .zeros = (const float *)extra,
        .packed = args->packed,
        .bias = args->addends.bias ? call->inputs[FUSED_BIAS] : NULL,
        .residual = args->addends.residual ? call->inputs[FUSED_RESIDUAL] : NULL,
        .output = call->outputs[0],
        .tables = call->scratch,
    };

    if (args->rows.is_padded)
        walk_copy(&args->padding_walk, sizeof(float), (float *)extra + args->padding_offset,
                  call->inputs[FUSED_INPUT], call->pool);
    job.input = narrowing_run(&args->narrowing, job.input, extra + args->extra_bytes, call->pool);
    gemm_run(&job, call->pool);
    return FRL_OK;
}

/* The copy also brings the input, in whatever layout, to channels-last. */
static frl_status plan_padded_copy(struct step_request *request, struct conv_args *args)
{
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;

    args->padding_offset = window_rows_pad(&args->rows) * input->dims[1];
    struct shape padded =
        window_rows_input(&args->rows, input->rank, input->dims[0], input->dims[1]);

    FRL_TRY(shape_check(&padded));
    struct layout layout = layout_channels_last(&padded);

    FRL_TRY(request->use_input(request, FUSED_INPUT, NULL));
    args->padding_walk = walk_of_copy(input, &layout, &request->inputs[FUSED_INPUT].layout);
    args->extra_bytes = (size_t)shape_count(&padded) * sizeof(float);
    return FRL_OK;
}

static frl_status plan_conv(struct step_request *request)
{
    const struct conv_params *params = request->node->params;
    const struct conv_weights *state = request->state;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    const struct shape *output = &request->call->outputs[0].shape;
    const int64_t per_word = 1 + state->narrows;
    struct conv_args args = {
        .rows = {.plan = {.kernels = kernels_of(request->backend),
                          .groups = params->groups,
                          .rows = shape_count(output) / output->dims[1],
                          .columns = weights->dims[0] / params->groups,
                          .depth = weights->dims[1] / per_word,
                          .activation = activation_split(fused_activation(request->node))},
                 .pixel_words = input->dims[1] / per_word,
                 .group_words = weights->dims[1] / per_word},
        .packed = state->packed,
        .extra_bytes = (size_t)round_up(weights->dims[1], LINE_FLOATS) * sizeof(float),
    };
    struct window window;

    FRL_TRY(conv_window(params, input, weights, &window));
    if (!state->narrows)
        FRL_TRY(cpu_plan_winograd(request, &window));
    if (request->run)
        return FRL_OK;
    window_rows_start(&args.rows, &window);
    if (window_wants_padding(params, weights, weights->dims[1]))
        FRL_TRY(plan_padded_copy(request, &args));
    else
        FRL_TRY(step_use_as(request, FUSED_INPUT, layout_channels_last(input)));
    request->outputs[0].layout = layout_channels_last(output);
    FRL_TRY(use_addends(request, &args.addends));
    args.table_bytes = gemm_schedule(&args.rows.plan, request->threads);
    request->scratch_bytes = args.table_bytes + args.extra_bytes;
    if (state->narrows)
        args.narrowing = narrowing_plan(request, &args.rows.plan, shape_count(input));
    return step_accept(request,
                       state->narrows           ? "conv_bf16"
                       : args.rows.is_pointwise ? "conv_1x1"
                                                : "conv",
                       run_conv, &args, sizeof args);
}

frl_status cpu_lower_conv(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct constant *weights = float32_weights(node);
    const struct shape *shape = weights ? &weights->view.shape : NULL;
    int64_t groups = ((const struct conv_params *)node->params)->groups;

    if (!shape || shape->rank < 3 || shape->rank > 2 + MOST_AXES || shape->dims[0] % groups != 0)
        return FRL_OK;
    if (shape->rank <= 4 && groups > 1 && shape->dims[0] == groups && shape->dims[1] == 1)
        return cpu_lower_depthwise(lowering, node, out);
    struct conv_weights *state = NULL;

    FRL_TRY(REGION_NEW(lowering->region, state, 1));
    state->narrows = lowering_narrows(lowering, shape->dims[1]);
    FRL_TRY(claim_packed(lowering, node, &(struct weight_form){pack_conv, {groups, state->narrows}},
                         plan_conv, out));
    state->packed = out->state;
    out->state = state;
    FRL_TRY(lowering->add_derived(lowering, &state->winograd[0]));
    return lowering->add_derived(lowering, &state->winograd[1]);
}
