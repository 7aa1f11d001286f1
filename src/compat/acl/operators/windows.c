/* Convolutions and pools. Each interface's way to give a window is read into one struct. */
#include <string.h>

#include "compat/acl/operators/writer.h"
#include "compat/acl/runtime/tensor_desc.h"

enum {
    MOST_AXES = 3,
    LARGEST_STEP = 1 << 24
};

struct window {
    int axes;
    bool is_last; /* the channels */
    bool lacks_batch;
    int64_t kernel[MOST_AXES], strides[MOST_AXES], dilations[MOST_AXES];
    int64_t pads[2 * MOST_AXES]; /* all the beginnings, and then all the ends */
};

bool is_channels_last(struct writer *w, const struct operand_type *type, const char *otherwise)
{
    const char *format = text_named(w, "data_format", otherwise);

    if (type->format != ACL_FORMAT_ND && type->format != ACL_FORMAT_UNDEFINED)
        return type->format == ACL_FORMAT_NHWC || type->format == ACL_FORMAT_NDHWC;
    return strcmp(format, "NHWC") == 0 || strcmp(format, "NDHWC") == 0;
}

void move_channels(struct writer *w, const char *name, int rank, bool to_last)
{
    int64_t order[MAX_RANK] = {0};

    for (int axis = 1; axis < rank; axis++)
        order[axis] = 1 + (axis - 1 + (to_last ? 1 : rank - 2)) % (rank - 1);
    EMIT("%s = Transpose %s perm=%s", name, name, INTS(order, rank));
}

/* Brings x to [batch, channels, ...]. With `axes` given, it may lack the batch. */
static aclError begin(struct writer *w, int axes, const char *default_format, struct window *out)
{
    const struct operand_type *x = input_named(w, "x");

    *out = (struct window){axes ? axes : x->rank - 2, is_channels_last(w, x, default_format),
                           axes && x->rank == axes + 1};
    CHECK_INPUT(out->axes >= 1 && out->axes <= MOST_AXES &&
                    x->rank + out->lacks_batch == out->axes + 2,
                "an input of %d axes is no batch of images", x->rank);
    if (out->lacks_batch)
        EMIT("x = Unsqueeze x [0]");
    if (out->is_last)
        move_channels(w, "x", out->axes + 2, false);
    return ACL_SUCCESS;
}

static aclError end(struct writer *w, const struct window *window)
{
    if (window->is_last)
        move_channels(w, "y", window->axes + 2, true);
    if (window->lacks_batch)
        EMIT("y = Squeeze y [0]");
    return ACL_SUCCESS;
}

static int64_t size_along(const struct writer *w, const struct window *window, int axis)
{
    const struct operand_type *x = input_named(w, "x");

    return x->dims[x->rank - window->axes - window->is_last + axis];
}

/* One number for all the axes, one for each, or one for each of x's. None gives `otherwise`. */
static aclError read_steps(struct writer *w, const struct window *window, const char *names,
                           int64_t otherwise, int64_t *out)
{
    const struct numbers list = ints_named(w, names);
    const size_t axes = (size_t)window->axes,
                 first = list.count == axes + 2 ? 2 - window->is_last : 0;

    CHECK_SETTING(list.count <= 1 || list.count == axes || first,
                  "\"%.*s\" has %zu numbers, for %zu axes", (int)strcspn(names, " "), names,
                  list.count, axes);
    CHECK_SETTING(!first || (list.items[0] == 1 && list.items[window->is_last ? axes + 1 : 1] == 1),
                  "\"%.*s\" must be 1 for the batch and the channels", (int)strcspn(names, " "),
                  names);
    for (size_t axis = 0; axis < axes; axis++) {
        out[axis] = list.count ? list.items[first + axis % list.count] : otherwise;
        CHECK_SETTING(out[axis] >= 0 && out[axis] <= LARGEST_STEP,
                      "\"%.*s\" is not given, or is out of range", (int)strcspn(names, " "), names);
    }
    return ACL_SUCCESS;
}

/* With two for each axis, they are in pairs or else all the beginnings come first. */
static aclError read_pads(struct writer *w, struct window *window, const char *names, bool in_pairs)
{
    const struct numbers list = ints_named(w, names);
    const size_t axes = (size_t)window->axes;

    CHECK_SETTING(list.count <= 1 || list.count == axes || list.count == 2 * axes,
                  "the padding has %zu numbers, for %zu axes", list.count, axes);
    for (size_t i = 0; list.count && i < 2 * axes; i++) {
        window->pads[i] = list.items[in_pairs && list.count == 2 * axes ? i % axes * 2 + i / axes
                                                                        : i % list.count];
        CHECK_SETTING(window->pads[i] >= 0 && window->pads[i] <= LARGEST_STEP,
                      "the padding is out of range");
    }
    return ACL_SUCCESS;
}

static aclError convolve(struct writer *w, struct window *window)
{
    const bool is_transposed = int_named(w, "transposed", 0);
    int64_t extra[MOST_AXES];

    ACL_TRY(read_steps(w, window, "strides stride", 1, window->strides));
    ACL_TRY(read_steps(w, window, "dilations dilation", 1, window->dilations));
    ACL_TRY(read_pads(w, window, "pads padding", true));
    if (is_transposed)
        ACL_TRY(read_steps(w, window, "outputPadding", 0, extra));
    EMIT("y = %s x filter bias strides=%s dilations=%s pads=%s group=%" PRId64 " %s%s",
         is_transposed ? "ConvTranspose" : "Conv", INTS(window->strides, window->axes),
         INTS(window->dilations, window->axes), INTS(window->pads, 2 * window->axes),
         int_named(w, "groups", 1), is_transposed ? "output_padding=" : "",
         is_transposed ? INTS(extra, window->axes) : "");
    return end(w, window);
}

aclError write_conv2d(struct writer *w)
{
    const aclFormat format = input_named(w, "filter")->format;
    struct window window;

    CHECK_INPUT(!input_named(w, "offset_w") && !int_named(w, "offset_x", 0),
                "offsets are not supported");
    ACL_TRY(begin(w, 2, "NHWC", &window));
    if (format == ACL_FORMAT_NHWC)
        move_channels(w, "filter", 4, false);
    else if (format == ACL_FORMAT_HWCN || (format != ACL_FORMAT_NCHW && window.is_last))
        EMIT("filter = Transpose filter perm=[3,2,0,1]");
    return convolve(w, &window);
}

aclError write_convolution(struct writer *w)
{
    struct window window;

    ACL_TRY(begin(w, 0, "NCHW", &window));
    if (is_channels_last(w, input_named(w, "filter"), "NCHW"))
        move_channels(w, "filter", window.axes + 2, false);
    return convolve(w, &window);
}

static aclError pool(struct writer *w, const struct window *window, const char *op, bool rounds_up,
                     bool counts_padding)
{
    EMIT("y = %s x kernel_shape=%s strides=%s pads=%s ceil_mode=%d %s", op,
         INTS(window->kernel, window->axes), INTS(window->strides, window->axes),
         INTS(window->pads, 2 * window->axes), rounds_up,
         counts_padding ? "count_include_pad=1" : "");
    return end(w, window);
}

static void pad_as_same(const struct writer *w, struct window *window)
{
    for (int axis = 0; axis < window->axes; axis++) {
        const int64_t size = size_along(w, window, axis), stride = max64(window->strides[axis], 1);
        const int64_t total =
            max64((ceil_div(size, stride) - 1) * stride + window->kernel[axis] - size, 0);

        window->pads[axis] = total / 2;
        window->pads[window->axes + axis] = total - total / 2;
    }
}

/* MaxPoolV3 and AvgPoolV2. The detail is the standard operator. */
aclError write_pool_v2(struct writer *w)
{
    const char *op = w->call->op->lines, *mode = text_named(w, "padding_mode", "CALCULATED");
    const bool is_calculated = strcmp(mode, "CALCULATED") == 0;
    struct window window;

    ACL_TRY(begin(w, 2, "NCHW", &window));
    if (int_named(w, "global_pooling", 0)) {
        EMIT("y = Global%s x", op);
        return end(w, &window);
    }
    ACL_TRY(read_steps(w, &window, "ksize", -1, window.kernel));
    ACL_TRY(read_steps(w, &window, "strides", -1, window.strides));
    if (is_calculated)
        ACL_TRY(read_pads(w, &window, "pads", true));
    else if (strcmp(mode, "SAME") == 0)
        pad_as_same(w, &window);
    else
        CHECK_SETTING(strcmp(mode, "VALID") == 0,
                      "\"padding_mode\" is CALCULATED, SAME or VALID, not %s", mode);
    return pool(w, &window, op, is_calculated && int_named(w, "ceil_mode", 0),
                *op == 'A' && !int_named(w, "exclusive", 1));
}

aclError write_max_pool(struct writer *w)
{
    const struct numbers dilations = ints_named(w, "dilations");
    struct window window;

    for (size_t i = 0; i < dilations.count; i++)
        CHECK_SETTING(dilations.items[i] == 1, "the dilations must be 1");
    CHECK_SETTING(!int_named(w, "autoPad", 0), "autoPad must be 0");
    ACL_TRY(begin(w, 2, "NCHW", &window));
    ACL_TRY(read_steps(w, &window, "kernelSize", -1, window.kernel));
    ACL_TRY(read_steps(w, &window, "strides", 1, window.strides));
    ACL_TRY(read_pads(w, &window, "pads", false));
    return pool(w, &window, "MaxPool", int_named(w, "ceilMode", 0), false);
}

/* Pads the ends so that rounding down gives the windows that rounding up would, all of them whole.
 */
static void pad_for_rounding_up(const struct writer *w, struct window *window)
{
    for (int axis = 0; axis < window->axes; axis++) {
        const int64_t reach = size_along(w, window, axis) + window->pads[axis],
                      stride = max64(window->strides[axis], 1);
        int64_t *pad = &window->pads[window->axes + axis];
        const int64_t last =
            ceil_div(max64(reach + *pad - window->kernel[axis], 0), stride) * stride;

        *pad = last < reach ? max64(last + window->kernel[axis] - reach, *pad) : *pad;
    }
}

aclError write_average_pool(struct writer *w)
{
    const int64_t divisor = int_named(w, "divisorOverride", 0);
    const bool rounds_up = int_named(w, "ceilMode", 0);
    struct window window;

    ACL_TRY(begin(w, 2, "NCHW", &window));
    ACL_TRY(read_steps(w, &window, "kernelSize", -1, window.kernel));
    ACL_TRY(read_steps(w, &window, ints_named(w, "strides").count ? "strides" : "kernelSize", 1,
                       window.strides));
    ACL_TRY(read_pads(w, &window, "paddings", true));
    if (!divisor)
        return pool(w, &window, "AveragePool", rounds_up, int_named(w, "countIncludePad", 1));
    if (rounds_up)
        pad_for_rounding_up(w, &window);
    ACL_TRY(pool(w, &window, "AveragePool", false, true));
    EMIT("y = Mul y %s~y", NUMBER((double)(window.kernel[0] * window.kernel[1]) / (double)divisor));
    return ACL_SUCCESS;
}

/* Gathers each output's window along the last axis, filled up by a zero from past the end. */
static aclError average_last_axis(struct writer *w, int64_t size, int64_t outputs)
{
    const int64_t longest = size / outputs + 2;
    struct view indices = {FRL_INT64, {2, {outputs, longest}}},
                weights = {FRL_FLOAT32, {2, {outputs, 1}}};
    int64_t *index = NULL;
    float *weight = NULL;

    ACL_TRY_CORE(REGION_NEW(w->draft.region, index, outputs * longest));
    ACL_TRY_CORE(REGION_NEW(w->draft.region, weight, outputs));
    indices.data = index;
    weights.data = weight;
    for (int64_t output = 0; output < outputs; output++) {
        const int64_t first = output * size / outputs,
                      length = ceil_div((output + 1) * size, outputs) - first;

        weight[output] = 1 / (float)length;
        for (int64_t i = 0; i < longest; i++)
            *index++ = i < length ? first + i : size;
    }
    EMIT("x = Pad x [0,0,0,0,0,0,0,1]");
    EMIT("x = Gather x %s axis=3; share = CastLike %s x", draft_constant(&w->draft, indices),
         draft_constant(&w->draft, weights));
    EMIT("x = Mul x share; x = ReduceSum x [4] keepdims=0; x = Transpose x perm=[0,1,3,2]");
    return ACL_SUCCESS;
}

aclError write_adaptive_pool(struct writer *w)
{
    const struct operand_type *x = input_named(w, "x"), *result = &outputs_of(w->call)->type;
    struct window window;
    int64_t outputs[MOST_AXES];
    bool is_even = true;

    ACL_TRY(begin(w, 2, "NCHW", &window));
    ACL_TRY(read_steps(w, &window, "outputSize", -1, outputs));
    for (int axis = 0; axis < 2; axis++) {
        const int64_t size = size_along(w, &window, axis);

        CHECK_INPUT(outputs[axis] > 0 && size > 0 && size <= LARGEST_STEP,
                    "a side of the input or the output is 0, or too long");
        CHECK_INPUT((size_t)outputs[axis] <= acl_product(result->dims, (size_t)result->rank, 1) ||
                        !x->dims[0],
                    "\"outputSize\" is larger than the output");
        window.kernel[axis] = window.strides[axis] = size / outputs[axis];
        is_even &= size % outputs[axis] == 0;
    }
    if (is_even)
        return pool(w, &window, "AveragePool", false, false);
    for (int axis = 2; axis-- > 0;)
        ACL_TRY(average_last_axis(w, size_along(w, &window, axis), outputs[axis]));
    EMIT("y = Identity x");
    return end(w, &window);
}
