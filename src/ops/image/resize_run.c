/* The portable resize: one pass over the data for each axis that changes. */
#include <math.h>
#include <string.h>

#include "ops/image/resize.h"

enum {
    /* Enough work to be worth handing to a thread. */
    TASK_ELEMENTS = 1 << 14
};

/* Resamples [outer, axis->input, inner] to [outer, axis->output, inner]. A row is `inner` elements
 * of the result. */
struct pass {
    const struct resize_axis *axis;
    int64_t rows, inner, task_rows;
    size_t element_size;
    int64_t tap_count;
    const int64_t *indices;
    const double *weights;
    const void *source;
    void *destination;
    /* Makes positions first .. end - 1 of one outer slice. */
    void (*resample)(const struct pass *pass, const void *source, void *destination, int64_t first,
                     int64_t end);
};

static inline void pick(const struct pass *pass, const char *source, char *destination,
                        int64_t first, int64_t end, size_t bytes)
{
    for (int64_t position = first; position < end; position++)
        memcpy(destination + (size_t)position * bytes,
               source + (size_t)pass->indices[position] * bytes, bytes);
}

static void pick_rows(const struct pass *pass, const void *source, void *destination, int64_t first,
                      int64_t end)
{
    size_t bytes = (size_t)pass->inner * pass->element_size;

    /* A constant size makes each copy one instruction. */
    if (bytes == sizeof(float))
        pick(pass, source, destination, first, end, sizeof(float));
    else
        pick(pass, source, destination, first, end, bytes);
}

typedef float float_lanes __attribute__((vector_size(16), aligned(4), may_alias));

static void blend_floats(const struct pass *pass, const void *source, void *destination,
                         int64_t first, int64_t end)
{
    const int64_t lanes = sizeof(float_lanes) / sizeof(float);
    const float *input = source;
    int64_t inner = pass->inner;
    int64_t count = pass->tap_count;

    for (int64_t position = first; position < end; position++) {
        const int64_t *indices = pass->indices + position * count;
        const double *weights = pass->weights + position * count;
        float *row = (float *)destination + position * inner;
        int64_t i = 0;

        for (; i + lanes <= inner; i += lanes) {
            float_lanes sum = {0};

            for (int64_t tap = 0; tap < count; tap++)
                sum += (float)weights[tap] * *(const float_lanes *)&input[indices[tap] * inner + i];
            *(float_lanes *)&row[i] = sum;
        }
        for (; i < inner; i++) {
            float sum = 0;

            for (int64_t tap = 0; tap < count; tap++)
                sum += (float)weights[tap] * input[indices[tap] * inner + i];
            row[i] = sum;
        }
    }
}

static void blend_doubles(const struct pass *pass, const void *source, void *destination,
                          int64_t first, int64_t end)
{
    for (int64_t position = first; position < end; position++) {
        for (int64_t i = 0; i < pass->inner; i++) {
            double sum = 0;

            for (int64_t tap = position * pass->tap_count; tap < (position + 1) * pass->tap_count;
                 tap++)
                sum += pass->weights[tap] *
                       ((const double *)source)[pass->indices[tap] * pass->inner + i];
            ((double *)destination)[position * pass->inner + i] = sum;
        }
    }
}

static void pass_task(const void *context, int64_t task, int worker)
{
    const struct pass *pass = context;
    int64_t size = pass->axis->output;
    int64_t row_bytes = pass->inner * (int64_t)pass->element_size;
    int64_t first = task * pass->task_rows;
    int64_t end = min64(first + pass->task_rows, pass->rows);

    for (int64_t slice = first / size; slice * size < end; slice++) {
        pass->resample(pass, (const char *)pass->source + slice * pass->axis->input * row_bytes,
                       (char *)pass->destination + slice * size * row_bytes,
                       max64(first - slice * size, 0), min64(end - slice * size, size));
    }
}

static frl_status resample_axis(const struct op_call *call, const struct resize_axis *axis,
                                int index, const struct view *source, void *destination)
{
    const struct resize_params *params = call->params;
    FRL_BUFFER(int64_t) *indices = NULL;
    FRL_BUFFER(double) *weights = NULL;
    struct pass pass = {
        .axis = axis,
        .rows = shape_span(&source->shape, 0, index) * axis->output,
        .inner = shape_span(&source->shape, index + 1, source->shape.rank),
        .element_size = frl_dtype_size(source->dtype),
        .tap_count = resize_tap_count(params, axis),
        .source = source->data,
        .destination = destination,
        .resample = source->dtype == FRL_FLOAT32 ? blend_floats : blend_doubles,
    };

    FRL_TRY(MEMORY_NEW(indices, axis->output * pass.tap_count));
    FRL_TRY(MEMORY_NEW(weights, axis->output * pass.tap_count));
    resize_taps(params, axis, indices, weights);
    pass.indices = indices;
    pass.weights = weights;
    pass.task_rows = ceil_div(TASK_ELEMENTS, pass.inner);
    if (params->mode == RESIZE_NEAREST)
        pass.resample = pick_rows;
    pool_for(call->pool, ceil_div(pass.rows, pass.task_rows), pass_task, &pass);
    return FRL_OK;
}

/* Shrinking axes go first, so nothing in between outgrows both the input and the output. The last
 * axis is the slowest to resample, so it goes where the data is smallest. Returns the count. */
static int order_passes(const struct resize_axis *axes, int rank, int *order)
{
    int count = 0;

    for (int i = 0; i < rank; i++) {
        if (axes[i].output < axes[i].input)
            order[count++] = i;
    }
    for (int i = rank - 1; i >= 0; i--) {
        if (axes[i].output >= axes[i].input && !resize_is_identity(&axes[i]))
            order[count++] = i;
    }
    return count;
}

/* The type that the passes work in. */
static frl_dtype working_dtype(const struct resize_params *params, frl_dtype dtype)
{
    if (params->mode == RESIZE_NEAREST || dtype == FRL_FLOAT32)
        return dtype;
    return dtype_in(dtype, DTYPES_HALF) ? FRL_FLOAT32 : FRL_FLOAT64;
}

static void narrow_result(const struct view *output, const struct view *result)
{
    int64_t count = shape_count(&output->shape);
    double *values = result->data;

    for (int64_t i = 0; dtype_class(output->dtype) != CLASS_FLOAT && i < count; i++)
        values[i] = nearbyint(values[i]);
    dtype_convert(output->dtype, output->data, result->dtype, result->data, count);
}

static frl_status run_passes(const struct op_call *call, const struct resize_axis *axes,
                             const int *order, int count)
{
    const struct view *input = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    struct view current = {working_dtype(call->params, input->dtype), input->shape, input->data};
    bool converts = current.dtype != input->dtype;
    FRL_BUFFER(char) *held = NULL;

    if (converts) {
        FRL_TRY(MEMORY_NEW(held, view_bytes(&current)));
        current.data = held;
        dtype_convert(current.dtype, held, input->dtype, input->data, shape_count(&input->shape));
    }
    for (int i = 0; i < count; i++) {
        FRL_BUFFER(char) *made = NULL;
        struct view next = {current.dtype, current.shape, output->data};

        next.shape.dims[order[i]] = axes[order[i]].output;
        if (converts || i + 1 < count) {
            next.data = made = memory_alloc(view_bytes(&next));
            if (!made)
                return FRL_OUT_OF_MEMORY;
        }
        FRL_TRY(resample_axis(call, &axes[order[i]], order[i], &current, next.data));
        memory_free(held);
        held = FRL_MOVE(made);
        current = next;
    }
    if (converts)
        narrow_result(output, &current);
    return FRL_OK;
}

static void extrapolate(const struct resize_params *params, const struct resize_axis *axis,
                        int index, const struct view *output)
{
    int64_t inner = shape_span(&output->shape, index + 1, output->shape.rank);
    int64_t rows = shape_span(&output->shape, 0, index + 1);

    for (int64_t position = 0; position < axis->output; position++) {
        if (!resize_is_outside(params, axis, position))
            continue;
        for (int64_t row = position; row < rows; row += axis->output) {
            for (int64_t i = 0; i < inner; i++)
                element_set(output->dtype, output->data, row * inner + i, params->extrapolation);
        }
    }
}

frl_status resize_run(const struct op_call *call)
{
    const struct resize_params *params = call->params;
    const struct view *output = &call->outputs[0];
    struct resize_axis axes[MAX_RANK];
    int order[MAX_RANK];

    FRL_TRY(resize_resolve(call, axes));
    int count = order_passes(axes, output->shape.rank, order);

    if (count == 0) {
        memcpy(output->data, call->inputs[0].data, view_bytes(output));
        return FRL_OK;
    }
    FRL_TRY(run_passes(call, axes, order, count));
    for (int i = 0; params->transform == RESIZE_CROP && i < count; i++)
        extrapolate(params, &axes[order[i]], order[i], output);
    return FRL_OK;
}
