/* Pad, CenterCropPad, Tile and fills. Each output has the layout of its input. */
#include "ops/index/pad.h"

#include <string.h>

#include "backend/cuda/arrays/arrays.h"
#include "backend/cuda/arrays/copy.h"

_Static_assert((int)BORDER_CONSTANT == PAD_CONSTANT && (int)BORDER_REFLECT == PAD_REFLECT &&
                   (int)BORDER_EDGE == PAD_EDGE && (int)BORDER_WRAP == PAD_WRAP,
               "a mode is a border");

enum {
    OUTPUT,
    INPUT,
    CONSTANT,
    OPERANDS
};

static uint64_t pattern_of(const void *value, size_t size)
{
    uint64_t pattern = 0;

    for (size_t done = 0; value && done < sizeof pattern; done += size)
        memcpy((char *)&pattern + done, value, size);
    return pattern;
}

static bool is_plain(const struct padded_axis *axis)
{
    return axis->before == 0 && axis->kept == axis->size;
}

/* Whether pairs of neighbouring units can move as one. `offset` is the input's, in units. */
static bool can_widen(const struct pad_arguments *arguments, int64_t offset)
{
    const struct padded_axis *last = &arguments->axes[arguments->rank - 1];
    const bool keeps_order =
        is_plain(last) || arguments->border == BORDER_CONSTANT || arguments->border == BORDER_WRAP;
    int64_t numbers = offset | last->size | last->before | last->kept;

    for (int level = 0; level < arguments->rank - 1; level++)
        numbers |= arguments->axes[level].stride;
    return keeps_order && last->stride == 1 && numbers % 2 == 0 &&
           arguments->size < GPU_WIDEST_ACCESS;
}

static frl_status add_pad(struct step_request *request, struct pad_arguments arguments,
                          const struct array *operands)
{
    struct padded_axis *last = &arguments.axes[arguments.rank - 1];
    int64_t offset = operands[INPUT].layout.offset;

    arguments.count = shape_count(&operands[OUTPUT].shape);
    arguments.size = (int)frl_dtype_size(operands[OUTPUT].stored);
    for (; !operands[CONSTANT].stored && can_widen(&arguments, offset); offset /= 2) {
        *last = (struct padded_axis){last->size / 2, last->before / 2, last->kept / 2, 1};
        for (int level = 0; level < arguments.rank - 1; level++)
            arguments.axes[level].stride /= 2;
        arguments.count /= 2;
        arguments.size *= 2;
    }
    return add_launch(request, (struct launch){KERNEL_pad, arguments.count, &arguments,
                                               sizeof arguments, operands, OPERANDS});
}

frl_status add_fill(struct step_request *request, struct array destination, const void *value)
{
    const struct pad_arguments arguments = {
        .axes = {{.size = shape_count(&destination.shape), .stride = 1}},
        .rank = 1,
        .pattern = pattern_of(value, frl_dtype_size(destination.stored)),
    };

    return add_pad(request, arguments, (const struct array[OPERANDS]){destination});
}

/* Lists the axes as the output nests them, and merges those that are not padded. */
static void describe_axes(const struct array *operands, const struct pad_amounts *amounts,
                          struct pad_arguments *arguments)
{
    const struct array *input = &operands[INPUT], *output = &operands[OUTPUT];
    struct padded_axis sorted[MAX_RANK] = {{1, 0, 1, 1}};

    for (int axis = 0; axis < input->shape.rank; axis++) {
        const int64_t *strides = output->layout.strides;
        int level = 0;

        /* Equal strides are those of an axis and of unit axes around it, whose place is free. */
        for (int other = 0; other < input->shape.rank; other++)
            level +=
                strides[other] > strides[axis] || (strides[other] == strides[axis] && other < axis);
        sorted[level] = (struct padded_axis){
            output->shape.dims[axis], max64(amounts->before[axis], 0),
            kept_size(amounts, &input->shape, axis), input->layout.strides[axis]};
    }
    arguments->axes[0] = sorted[0];
    arguments->rank = 1;
    for (int level = 1; level < input->shape.rank; level++) {
        struct padded_axis *outer = &arguments->axes[arguments->rank - 1];
        const struct padded_axis *inner = &sorted[level];

        if (is_plain(inner) && inner->size == 1)
            continue;
        if (is_plain(outer) && is_plain(inner) && outer->stride == inner->stride * inner->size)
            *outer = (struct padded_axis){outer->size * inner->size, 0, outer->size * inner->size,
                                          inner->stride};
        else
            arguments->axes[arguments->rank++] = *inner;
    }
}

/* `constant` is NULL for zero. If it has no data yet, it is input 2. */
static frl_status plan_padding(struct step_request *request, const struct pad_amounts *amounts,
                               int mode, const struct view *constant)
{
    struct pad_arguments arguments = {.border = (enum border)mode};
    struct array operands[OPERANDS] = {0};
    struct array *input = &operands[INPUT];
    uint64_t value = 0;

    if (frl_dtype_size(request->call->inputs[0].dtype) > sizeof value)
        return FRL_OK;
    FRL_TRY(array_of_input(request, 0, input));
    operands[OUTPUT] = array_of_output_like(request, input);
    if (constant && !constant->data)
        FRL_TRY(array_of_input_as(request, 2, input->stored, &operands[CONSTANT]));
    else if (constant)
        dtype_convert(input->stored, &value, constant->dtype, constant->data, 1);
    arguments.pattern = pattern_of(&value, frl_dtype_size(input->stored));
    describe_axes(operands, amounts, &arguments);
    for (int axis = 0; axis < input->shape.rank; axis++) {
        int64_t cropped = clamp64(-amounts->before[axis], 0, input->shape.dims[axis] - 1);

        *input = array_advanced(*input, cropped * input->layout.strides[axis]);
    }
    FRL_TRY(add_pad(request, arguments, operands));
    return accept_launches(request, "pad");
}

frl_status gpu_plan_pad(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct pad_params *params = call->params;
    float value = params->value;
    const struct view attribute = {.dtype = FRL_FLOAT32, .data = &value};
    const struct view *constant = op_has_input(call, 2) ? &call->inputs[2] : NULL;
    struct pad_amounts amounts;

    FRL_TRY(pad_resolve(call, &amounts));
    return plan_padding(request, &amounts, params->mode, value != 0 ? &attribute : constant);
}

frl_status gpu_plan_center_crop_pad(struct step_request *request)
{
    struct pad_amounts amounts;

    FRL_TRY(center_resolve(request->call, &amounts));
    return plan_padding(request, &amounts, PAD_CONSTANT, NULL);
}

frl_status gpu_plan_tile(struct step_request *request)
{
    const struct pad_amounts amounts = tile_amounts(request->call);

    return plan_padding(request, &amounts, PAD_WRAP, NULL);
}
