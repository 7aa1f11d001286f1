/* The attributes, arguments and shape rule of Resize and Upsample. */
#include "ops/image/resize.h"

#include <math.h>

#include "ops/arguments.h"
#include "ops/operators.h"

/* Before this opset the inputs are x and scales; from it on x, roi, scales and sizes. */
enum {
    MODERN_OPSET = 11
};

static frl_status legacy_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const modes[] = {"nearest", "linear", "bilinear", NULL};
    struct resize_params *resize = params;

    resize->transform = RESIZE_ASYMMETRIC;
    resize->rounding = RESIZE_BY_DIRECTION;
    FRL_TRY(attribute_choice(node, "mode", modes, &resize->mode));
    resize->mode = resize->mode ? RESIZE_LINEAR : RESIZE_NEAREST;
    return attribute_floats(node, "scales", &resize->scales);
}

static frl_status resize_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const modes[] = {"nearest", "linear", "cubic", NULL};
    static const char *const transforms[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const aspects[] = {"stretch", "not_larger", "not_smaller", NULL};
    struct resize_params *resize = params;

    resize->cubic_coefficient = -0.75F;
    FRL_TRY(attribute_choice(node, "mode", modes, &resize->mode));
    FRL_TRY(
        attribute_choice(node, "coordinate_transformation_mode", transforms, &resize->transform));
    FRL_TRY(attribute_choice(node, "nearest_mode", roundings, &resize->rounding));
    FRL_TRY(attribute_choice(node, "keep_aspect_ratio_policy", aspects, &resize->aspect));
    FRL_TRY(attribute_bool(node, "as_paddle", &resize->as_paddle));
    FRL_TRY(attribute_bool(node, "antialias", &resize->antialias));
    FRL_TRY(attribute_bool(node, "exclude_outside", &resize->exclude_outside));
    FRL_TRY(attribute_float(node, "cubic_coeff_a", &resize->cubic_coefficient));
    FRL_TRY(attribute_float(node, "extrapolation_value", &resize->extrapolation));
    return attribute_ints(node, "axes", &resize->axes);
}

/* The axes that roi, scales and sizes speak of, in their order. */
struct chosen_axes {
    int count;
    struct resize_axis *items[MAX_RANK];
};

static frl_status choose_axes(struct int_list list, int rank, struct resize_axis *axes,
                              struct chosen_axes *out)
{
    struct small_ints named;
    uint32_t mask = 0;

    FRL_TRY(argument_ints_or(list, &(struct view){0}, "axes", &named));
    FRL_TRY(argument_axes(&named, rank, &mask));
    out->count = named.count ? named.count : rank;
    for (int i = 0; i < out->count; i++)
        out->items[i] = &axes[named.count ? (named.items[i] + rank) % rank : i];
    return FRL_OK;
}

/* Exporters leave an argument out by giving an empty tensor. */
static bool is_given(const struct view *argument)
{
    return argument->dtype != FRL_UNDEFINED && shape_count(&argument->shape) > 0;
}

static frl_status check_list(const struct view *list, uint64_t dtypes, int count, const char *what)
{
    OP_CHECK(list->dtype != FRL_UNDEFINED, "%s is missing", what);
    FRL_TRY(argument_check_dtype(list, dtypes, what));
    OP_CHECK(list->shape.rank == 1 && list->shape.dims[0] == count, "%s must be [%d], not %s", what,
             count, shape_format(&list->shape).text);
    return FRL_OK;
}

static frl_status apply_scales(const struct view *scales, const struct chosen_axes *chosen)
{
    FRL_TRY(check_list(scales, DTYPES_FLOAT, chosen->count, "scales"));
    for (int i = 0; i < chosen->count; i++) {
        struct resize_axis *axis = chosen->items[i];

        axis->numerator = element_get(scales->dtype, scales->data, i);
        double size = (double)axis->input * axis->numerator;

        OP_CHECK(axis->numerator > 0 && size <= (double)MAX_ELEMENTS,
                 "the scale %g is out of range", axis->numerator);
        /* Rounding to float32 makes 10 * 0.7F come to 7, as its author meant. */
        axis->output = (int64_t)(size < 0x1p24 ? (float)size : size);
    }
    return FRL_OK;
}

static void drop_idle_scales(const struct chosen_axes *chosen)
{
    for (int i = 0; i < chosen->count; i++) {
        if (chosen->items[i]->output != chosen->items[i]->input)
            return;
    }
    for (int i = 0; i < chosen->count; i++)
        chosen->items[i]->numerator = 1;
}

static frl_status keep_aspect(int aspect, const struct chosen_axes *chosen)
{
    struct resize_axis model = *chosen->items[0];

    for (int i = 1; i < chosen->count; i++) {
        const struct resize_axis *axis = chosen->items[i];
        bool smaller = axis->numerator / axis->denominator < model.numerator / model.denominator;

        if (smaller == (aspect == RESIZE_NOT_LARGER))
            model = *axis;
    }
    for (int i = 0; i < chosen->count; i++) {
        struct resize_axis *axis = chosen->items[i];
        double size = (double)axis->input * model.numerator / model.denominator;

        OP_CHECK(size <= (double)MAX_ELEMENTS, "keeping the aspect ratio makes a size of %g", size);
        axis->numerator = model.numerator;
        axis->denominator = model.denominator;
        axis->output = (int64_t)round(size);
    }
    return FRL_OK;
}

static frl_status apply_sizes(const struct view *sizes, int aspect,
                              const struct chosen_axes *chosen)
{
    FRL_TRY(check_list(sizes, DTYPES_INDEX, chosen->count, "sizes"));
    for (int i = 0; i < chosen->count; i++) {
        struct resize_axis *axis = chosen->items[i];

        axis->output = element_get_int(sizes->dtype, sizes->data, i);
        OP_CHECK(axis->output >= 0 && (axis->input > 0 || axis->output == 0),
                 "an axis of size %" PRId64 " cannot be resized to %" PRId64, axis->input,
                 axis->output);
        if (axis->input > 0) {
            axis->numerator = (double)axis->output;
            axis->denominator = (double)axis->input;
        }
    }
    return aspect == RESIZE_STRETCH ? FRL_OK : keep_aspect(aspect, chosen);
}

static frl_status apply_crop(const struct view *roi, const struct chosen_axes *chosen)
{
    FRL_TRY(check_list(roi, DTYPES_FLOAT, 2 * chosen->count, "roi"));
    for (int i = 0; i < chosen->count; i++) {
        chosen->items[i]->start = element_get(roi->dtype, roi->data, i);
        chosen->items[i]->end = element_get(roi->dtype, roi->data, chosen->count + i);
    }
    return FRL_OK;
}

frl_status resize_resolve(const struct op_call *call, struct resize_axis *axes)
{
    const struct resize_params *params = call->params;
    const struct shape *input = &call->inputs[0].shape;
    struct chosen_axes chosen;

    for (int i = 0; i < input->rank; i++)
        axes[i] = (struct resize_axis){.input = input->dims[i],
                                       .output = input->dims[i],
                                       .numerator = 1,
                                       .denominator = 1,
                                       .end = 1};
    FRL_TRY(choose_axes(params->axes, input->rank, axes, &chosen));
    if (params->scales.count) {
        struct view scales = {
            FRL_FLOAT32, {1, {(int64_t)params->scales.count}}, (void *)params->scales.items};

        return apply_scales(&scales, &chosen);
    }
    if (params->rounding == RESIZE_BY_DIRECTION)
        return apply_scales(&call->inputs[1], &chosen);
    if (params->transform == RESIZE_CROP)
        FRL_TRY(apply_crop(&call->inputs[1], &chosen));
    if (!is_given(&call->inputs[3])) {
        FRL_TRY(apply_scales(&call->inputs[2], &chosen));
        if (params->as_paddle)
            drop_idle_scales(&chosen);
        return FRL_OK;
    }
    OP_CHECK(!is_given(&call->inputs[2]), "scales and sizes are both given");
    return apply_sizes(&call->inputs[3], params->aspect, &chosen);
}

static frl_status resize_shape(const struct op_call *call)
{
    const struct resize_params *params = call->params;
    struct resize_axis axes[MAX_RANK];
    frl_dtype dtype = call->inputs[0].dtype;

    FRL_CHECK(dtype_is_real(dtype) ||
                  (params->mode == RESIZE_NEAREST && params->transform != RESIZE_CROP),
              FRL_UNSUPPORTED, "%s cannot be interpolated or extrapolated", frl_dtype_name(dtype));
    FRL_TRY(resize_resolve(call, axes));
    FRL_TRY(op_shape_like_input(call));
    for (int i = 0; i < call->inputs[0].shape.rank; i++)
        call->outputs[0].shape.dims[i] = axes[i].output;
    return FRL_OK;
}

#define RESIZE_OP(op_name, opset, inputs, parser, ...)                                         \
    {                                                                                          \
        .name = (op_name), .since = (opset), .min_inputs = 1, .max_inputs = (inputs),          \
        .min_outputs = 1, .max_outputs = 1, .value_inputs = ~INPUT_BIT(0),                     \
        .params_size = sizeof(struct resize_params), .parse = (parser), .shape = resize_shape, \
        .run = resize_run, __VA_ARGS__                                                         \
    }

const struct op op_upsample = RESIZE_OP("Upsample", 0, 2, legacy_parse);
const struct op op_resize_10 = RESIZE_OP("Resize", 10, 2, legacy_parse, .version_of = &op_resize);
const struct op op_resize = RESIZE_OP("Resize", MODERN_OPSET, 4, resize_parse);
