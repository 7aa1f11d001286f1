/* Pad, CenterCropPad and Tile. */
#include "ops/index/pad.h"

#include "ops/index/elements.h"

/* For amounts within MAX_ELEMENTS. */
static frl_status padded_shape(const struct op_call *call, const struct pad_amounts *amounts,
                               int mode)
{
    const struct shape *input = &call->inputs[0].shape;
    struct shape output = *input;

    for (int axis = 0; axis < input->rank; axis++) {
        output.dims[axis] += amounts->before[axis] + amounts->after[axis];
        OP_CHECK(output.dims[axis] >= 0, "the pads remove more than axis %d of %s has", axis,
                 shape_format(input).text);
        OP_CHECK(mode == PAD_CONSTANT || output.dims[axis] == 0 ||
                     pad_kept_size(amounts, input, axis) > 0,
                 "axis %d of %s has no elements to pad with", axis, shape_format(input).text);
    }
    call->outputs[0] = (struct view){call->inputs[0].dtype, output, NULL};
    return FRL_OK;
}

struct pad_job {
    const struct view *input, *output;
    struct pad_amounts amounts;
    int mode;
    const void *value; /* NULL for zero */
    int64_t element_size;
    struct layout from, to;
    /* Only axes first .. last change. The positions of the axes before them are planes. */
    int first, last;
    int64_t planes, planes_per_task;
};

int64_t pad_border_source(int mode, int64_t position, int64_t size)
{
    if (mode == PAD_EDGE || size == 1)
        return clamp64(position, 0, size - 1);
    int64_t period = mode == PAD_WRAP ? size : 2 * (size - 1);
    int64_t phase = index_wrap(position % period, period);

    return phase < size ? phase : period - phase;
}

/* Fills both ends of an axis from its finished middle, which starts at `middle`. */
static void fill_borders(const struct pad_job *job, int axis, char *middle, int64_t kept)
{
    int64_t before = max64(job->amounts.before[axis], 0);
    int64_t after = max64(job->amounts.after[axis], 0);
    int64_t elements = job->to.strides[axis];
    int64_t step = elements * job->element_size;

    if (job->mode == PAD_CONSTANT) {
        index_fill(middle - before * step, before * elements, job->value, job->element_size);
        index_fill(middle + kept * step, after * elements, job->value, job->element_size);
        return;
    }
    for (int64_t i = -before; i < 0; i++)
        index_move(middle + i * step, middle + pad_border_source(job->mode, i, kept) * step, step);
    if (job->mode == PAD_WRAP) {
        index_repeat(middle, kept * step, (kept + after) * step);
        return;
    }
    for (int64_t i = kept; i < kept + after; i++)
        index_move(middle + i * step, middle + pad_border_source(job->mode, i, kept) * step, step);
}

static void pad_axis(const struct pad_job *job, int axis, char *output, const char *input)
{
    int64_t from_step = job->from.strides[axis] * job->element_size;
    int64_t to_step = job->to.strides[axis] * job->element_size;
    int64_t kept = pad_kept_size(&job->amounts, &job->input->shape, axis);

    input += max64(-job->amounts.before[axis], 0) * from_step;
    output += max64(job->amounts.before[axis], 0) * to_step;
    if (axis == job->last) {
        index_move(output, input, kept * to_step);
    } else {
        for (int64_t i = 0; i < kept; i++)
            pad_axis(job, axis + 1, output + i * to_step, input + i * from_step);
    }
    fill_borders(job, axis, output, kept);
}

static int64_t plane_bytes(const struct pad_job *job, const struct view *view)
{
    return shape_span(&view->shape, job->first, view->shape.rank) * job->element_size;
}

static void pad_planes(const void *context, int64_t task, int worker)
{
    const struct pad_job *job = context;
    int64_t end = min64((task + 1) * job->planes_per_task, job->planes);
    int64_t to_step = plane_bytes(job, job->output);
    int64_t from_step = plane_bytes(job, job->input);

    for (int64_t plane = task * job->planes_per_task; plane < end; plane++) {
        pad_axis(job, job->first, (char *)job->output->data + plane * to_step,
                 (const char *)job->input->data + plane * from_step);
    }
}

static void pad_apply(const struct op_call *call, const struct pad_amounts *amounts, int mode,
                      const void *value)
{
    const struct view *input = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    struct pad_job job = {
        .input = input,
        .output = output,
        .amounts = *amounts,
        .mode = mode,
        .value = value,
        .element_size = index_element_size(input),
        .from = layout_row_major(&input->shape),
        .to = layout_row_major(&output->shape),
        .first = -1,
    };

    for (int axis = 0; axis < input->shape.rank; axis++) {
        if (pad_kept_size(amounts, &input->shape, axis) <= 0) {
            index_fill(output->data, shape_count(&output->shape), value, job.element_size);
            return;
        }
        if (amounts->before[axis] != 0 || amounts->after[axis] != 0) {
            job.first = job.first < 0 ? axis : job.first;
            job.last = axis;
        }
    }
    if (job.first < 0) {
        memcpy(output->data, input->data, view_bytes(output));
        return;
    }
    job.planes = shape_span(&output->shape, 0, job.first);
    job.planes_per_task = ceil_div(INDEX_TASK_BYTES, plane_bytes(&job, output));
    pool_for(call->pool, ceil_div(job.planes, job.planes_per_task), pad_planes, &job);
}

/* Checks a list of axes and makes them count from the start. If it is not `given`, it is all. */
static frl_status resolve_axes(struct small_ints *axes, bool given, int rank)
{
    uint32_t named = 0;

    FRL_TRY(argument_axes(axes, rank, &named));
    axes->count = given ? axes->count : rank;
    for (int i = 0; i < axes->count; i++)
        axes->items[i] = given ? index_wrap(axes->items[i], rank) : i;
    return FRL_OK;
}

static frl_status pad_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
    struct pad_params *pad = params;

    if (node->opset < 11) {
        FRL_TRY(attribute_ints(node, "pads", &pad->pads));
        FRL_TRY(attribute_float(node, "value", &pad->value));
    }
    return attribute_choice(node, "mode", modes, &pad->mode);
}

frl_status pad_resolve(const struct op_call *call, struct pad_amounts *out)
{
    const struct pad_params *pad = call->params;
    struct small_ints pads, axes;

    *out = (struct pad_amounts){0};
    FRL_TRY(argument_ints_or(pad->pads, &call->inputs[1], "pads", &pads));
    FRL_TRY(argument_ints(&call->inputs[3], "axes", &axes));
    FRL_TRY(resolve_axes(&axes, op_has_input(call, 3), call->inputs[0].shape.rank));
    OP_CHECK(pads.count == 2 * axes.count, "pads has %d entries for %d axes", pads.count,
             axes.count);
    for (int i = 0; i < pads.count; i++) {
        OP_CHECK(pads.items[i] >= -MAX_ELEMENTS && pads.items[i] <= MAX_ELEMENTS,
                 "a pad of %" PRId64 " is too large", pads.items[i]);
    }
    for (int i = 0; i < axes.count; i++) {
        out->before[axes.items[i]] = pads.items[i];
        out->after[axes.items[i]] = pads.items[axes.count + i];
    }
    return FRL_OK;
}

static frl_status pad_shape(const struct op_call *call)
{
    const struct pad_params *pad = call->params;
    struct pad_amounts amounts;

    if (call->opset < 11)
        FRL_TRY(argument_check_dtype(&call->inputs[0], DTYPES_NUMBER, "before opset 11, data"));
    OP_CHECK(!op_has_input(call, 2) || shape_count(&call->inputs[2].shape) == 1,
             "constant_value must be one element, not %s", view_format(&call->inputs[2]).text);
    FRL_TRY(pad_resolve(call, &amounts));
    return padded_shape(call, &amounts, pad->mode);
}

static frl_status pad_run(const struct op_call *call)
{
    const struct pad_params *pad = call->params;
    const void *value = op_has_input(call, 2) ? call->inputs[2].data : NULL;
    struct pad_amounts amounts;
    _Alignas(double) char converted[sizeof(double)] = {0};

    FRL_TRY(pad_resolve(call, &amounts));
    if (pad->value != 0) {
        element_set(call->inputs[0].dtype, converted, 0, pad->value);
        value = converted;
    }
    pad_apply(call, &amounts, pad->mode, value);
    return FRL_OK;
}

const struct op op_pad = {
    .name = "Pad",
    .min_inputs = 1,
    .max_inputs = 4,
    .min_outputs = 1,
    .max_outputs = 1,
    .same_type = INPUT_BIT(2),
    .value_inputs = INPUT_BIT(1) | INPUT_BIT(3),
    .params_size = sizeof(struct pad_params),
    .parse = pad_parse,
    .shape = pad_shape,
    .run = pad_run,
};

static frl_status center_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_ints(node, "axes", params);
}

static frl_status center_resolve(const struct op_call *call, struct pad_amounts *out)
{
    const struct int_list *named = call->params;
    const struct shape *input = &call->inputs[0].shape;
    struct small_ints sizes, axes;

    *out = (struct pad_amounts){0};
    FRL_TRY(argument_ints(&call->inputs[1], "shape", &sizes));
    FRL_TRY(argument_ints_or(*named, &(struct view){0}, "axes", &axes));
    FRL_TRY(resolve_axes(&axes, axes.count > 0, input->rank));
    OP_CHECK(sizes.count == axes.count, "shape has %d entries for %d axes", sizes.count,
             axes.count);
    for (int i = 0; i < axes.count; i++) {
        OP_CHECK(sizes.items[i] >= 0 && sizes.items[i] <= MAX_ELEMENTS,
                 "a size of %" PRId64 " is out of range", sizes.items[i]);
        int64_t growth = sizes.items[i] - input->dims[axes.items[i]];

        out->before[axes.items[i]] = growth / 2;
        out->after[axes.items[i]] = growth - growth / 2;
    }
    return FRL_OK;
}

static frl_status center_shape(const struct op_call *call)
{
    struct pad_amounts amounts;

    FRL_TRY(center_resolve(call, &amounts));
    return padded_shape(call, &amounts, PAD_CONSTANT);
}

static frl_status center_run(const struct op_call *call)
{
    struct pad_amounts amounts;

    FRL_TRY(center_resolve(call, &amounts));
    pad_apply(call, &amounts, PAD_CONSTANT, NULL);
    return FRL_OK;
}

const struct op op_center_crop_pad = {
    .name = "CenterCropPad",
    .since = 18,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .value_inputs = INPUT_BIT(1),
    .params_size = sizeof(struct int_list),
    .parse = center_parse,
    .shape = center_shape,
    .run = center_run,
};

static frl_status tile_shape(const struct op_call *call)
{
    struct shape output = call->inputs[0].shape;
    struct small_ints repeats;

    FRL_TRY(argument_ints(&call->inputs[1], "repeats", &repeats));
    OP_CHECK(repeats.count == output.rank, "repeats has %d entries for %d axes", repeats.count,
             output.rank);
    for (int axis = 0; axis < output.rank; axis++) {
        OP_CHECK(
            repeats.items[axis] >= 0 &&
                !__builtin_mul_overflow(output.dims[axis], repeats.items[axis], &output.dims[axis]),
            "axis %d cannot be repeated %" PRId64 " times", axis, repeats.items[axis]);
    }
    call->outputs[0] = (struct view){call->inputs[0].dtype, output, NULL};
    return FRL_OK;
}

static frl_status tile_run(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    struct pad_amounts amounts = {0};

    for (int axis = 0; axis < input->rank; axis++)
        amounts.after[axis] = call->outputs[0].shape.dims[axis] - input->dims[axis];
    pad_apply(call, &amounts, PAD_WRAP, NULL);
    return FRL_OK;
}

const struct op op_tile = {
    .name = "Tile",
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .value_inputs = INPUT_BIT(1),
    .shape = tile_shape,
    .run = tile_run,
};
