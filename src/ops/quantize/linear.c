/* QuantizeLinear and DequantizeLinear: per tensor, per axis or blocked. */
#include "ops/quantize/linear.h"

#include "tensor/minifloat.h"

#define DTYPES_CODE                                                                               \
    (DTYPES_BYTE | DTYPES_NIBBLE | DTYPES_FLOAT8 | DTYPE_BIT(FRL_INT16) | DTYPE_BIT(FRL_UINT16) | \
     DTYPE_BIT(FRL_INT2) | DTYPE_BIT(FRL_UINT2) | DTYPE_BIT(FRL_FLOAT4_E2M1) |                    \
     DTYPE_BIT(FRL_FLOAT6_E2M3) | DTYPE_BIT(FRL_FLOAT6_E3M2))

enum {
    /* Earlier opsets leave the precision of the division open. */
    PRECISION_SINCE = 23
};

static frl_status linear_parse(const struct node *node, struct region *region, void *params)
{
    struct linear_params *linear = params;

    *linear = (struct linear_params){.axis = 1, .saturate = true};
    linear->precision = node->opset < PRECISION_SINCE ? FRL_FLOAT32 : FRL_UNDEFINED;
    FRL_TRY(attribute_int(node, "axis", &linear->axis));
    FRL_TRY(attribute_int(node, "block_size", &linear->block_size));
    FRL_TRY(attribute_dtype(node, "output_dtype", &linear->output_dtype));
    FRL_TRY(attribute_dtype(node, "precision", &linear->precision));
    FRL_CHECK(linear->block_size >= 0, FRL_BAD_MODEL, "block_size is %" PRId64, linear->block_size);
    FRL_CHECK(!linear->precision || dtype_in(linear->precision, DTYPES_SCALE), FRL_UNSUPPORTED,
              "the precision %s is not supported", frl_dtype_name(linear->precision));
    return attribute_bool(node, "saturate", &linear->saturate);
}

static bool is_scalar(const struct shape *shape)
{
    return shape->rank <= 1 && shape_count(shape) == 1;
}

/* The tensor as [outer, length, inner]. Element (o, l, i) has the scale and zero point at
 * o * outer_step + l / block_size * block_step + i * inner_step. */
struct linear_geometry {
    int64_t length, inner, block_size;
    int64_t outer_step, block_step, inner_step;
};

/* Checks the shapes of the three inputs against each other. */
static frl_status linear_resolve(const struct linear_params *params, const struct view *inputs,
                                 struct linear_geometry *out)
{
    const struct shape *input = &inputs[0].shape;
    const struct shape *scale = &inputs[1].shape;
    const struct shape *zero = &inputs[2].shape;
    int axis = 0;

    OP_CHECK(inputs[2].dtype == FRL_UNDEFINED || shape_equal(zero, scale) ||
                 (is_scalar(zero) && is_scalar(scale)),
             "the zero point %s does not fit the scale %s", shape_format(zero).text,
             shape_format(scale).text);
    *out = (struct linear_geometry){.length = 1, .inner = shape_count(input), .block_size = 1};
    if (is_scalar(scale))
        return FRL_OK;
    FRL_TRY(shape_axis(params->axis, input->rank, &axis));
    struct shape wanted = {1, {input->dims[axis]}};

    out->length = input->dims[axis];
    out->inner = shape_span(input, axis + 1, input->rank);
    out->block_step = 1;
    if (params->block_size) {
        wanted = *input;
        wanted.dims[axis] = ceil_div(out->length, params->block_size);
        out->block_size = params->block_size;
        out->outer_step = wanted.dims[axis] * out->inner;
        out->block_step = out->inner;
        out->inner_step = 1;
    }
    OP_CHECK(shape_equal(scale, &wanted), "the scale is %s, but axis %d of %s needs %s",
             shape_format(scale).text, axis, shape_format(input).text, shape_format(&wanted).text);
    return FRL_OK;
}

static frl_status linear_shape(const struct op_call *call, frl_dtype code, frl_dtype output)
{
    struct linear_geometry geometry;

    OP_CHECK(!op_has_input(call, 2) || call->inputs[2].dtype == code,
             "the zero point is %s, but the quantized type is %s",
             frl_dtype_name(call->inputs[2].dtype), frl_dtype_name(code));
    FRL_TRY(argument_check_dtype(&call->inputs[1],
                                 DTYPES_SCALE | DTYPE_BIT(FRL_INT32) | DTYPE_BIT(FRL_FLOAT8_E8M0),
                                 "a scale"));
    call->outputs[0].dtype = output;
    call->outputs[0].shape = call->inputs[0].shape;
    return linear_resolve(call->params, call->inputs, &geometry);
}

static frl_status quantize_shape(const struct op_call *call)
{
    const struct linear_params *params = call->params;
    frl_dtype implied = op_has_input(call, 2) ? call->inputs[2].dtype : FRL_UINT8;
    frl_dtype code = params->output_dtype ? params->output_dtype : implied;

    FRL_TRY(linear_shape(call, code, code));
    return argument_check_dtype(call->outputs, DTYPES_CODE, "an output");
}

static frl_status dequantize_shape(const struct op_call *call)
{
    const struct linear_params *params = call->params;

    FRL_TRY(linear_shape(call, call->inputs[0].dtype,
                         params->output_dtype ? params->output_dtype : call->inputs[1].dtype));
    return argument_check_dtype(call->outputs, DTYPES_SCALE, "an output");
}

/* Some elements of the input, each with its own scale and zero point. */
struct linear_run {
    int64_t first, count;
    float values[RUN_LENGTH], scales[RUN_LENGTH], zeros[RUN_LENGTH];
};

static void load_run(const struct linear_geometry *geometry, const struct view *inputs,
                     struct linear_run *run)
{
    codes_load(&inputs[0], run->first, 1, run->count, run->values);
    for (int64_t done = 0, span = 0; done < run->count; done += span) {
        int64_t within = (run->first + done) % geometry->inner;
        int64_t line = (run->first + done) / geometry->inner;
        int64_t along = line % geometry->length;
        int64_t at = line / geometry->length * geometry->outer_step +
                     along / geometry->block_size * geometry->block_step +
                     within * geometry->inner_step;
        int64_t step = geometry->inner > 1 ? geometry->inner_step : geometry->block_size == 1;

        span = geometry->inner > 1 ? geometry->inner - within : geometry->length - along;
        if (geometry->inner == 1 && step == 0)
            span = min64(span, geometry->block_size - along % geometry->block_size);
        span = min64(span, run->count - done);
        codes_load(&inputs[1], at, step, span, run->scales + done);
        codes_load(&inputs[2], at, step, span, run->zeros + done);
    }
}

static void round_to(frl_dtype precision, float *values, int64_t count)
{
    uint16_t narrow[RUN_LENGTH];

    if (!dtype_in(precision, DTYPES_HALF))
        return;
    dtype_convert(precision, narrow, FRL_FLOAT32, values, count);
    dtype_convert(FRL_FLOAT32, values, precision, narrow, count);
}

static void quantize_run(const struct op_call *call, struct linear_run *run)
{
    const struct linear_params *params = call->params;
    const struct view *output = call->outputs;
    frl_dtype precision = params->precision ? params->precision : call->inputs[1].dtype;
    int64_t count = run->count;

    round_to(precision, run->values, count);
    round_to(precision, run->scales, count);
    FOR_LANES(count, run->values[i] /= run->scales[i]);
    round_to(precision, run->values, count);
    if (dtype_class(output->dtype) != CLASS_FLOAT) {
        codes_store(output, run->first, count, run->values, run->zeros);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        /* Adding a zero point of 0 would lose the sign of -0. */
        float value = run->zeros[i] == 0 ? run->values[i] : run->values[i] + run->zeros[i];

        ((uint8_t *)output->data)[run->first + i] =
            (uint8_t)minifloat_encode(output->dtype, value, params->saturate);
    }
}

static void dequantize_run(const struct op_call *call, struct linear_run *run)
{
    const struct view *output = call->outputs;
    int64_t count = run->count;

    FOR_LANES(count, run->values[i] = (run->values[i] - run->zeros[i]) * run->scales[i]);
    dtype_convert(output->dtype,
                  (char *)output->data + run->first * (int64_t)frl_dtype_size(output->dtype),
                  FRL_FLOAT32, run->values, count);
}

struct linear_job {
    const struct op_call *call;
    void (*convert)(const struct op_call *call, struct linear_run *run);
    struct linear_geometry geometry;
};

static void convert_part(const void *context, int64_t part, int worker)
{
    const struct linear_job *job = context;
    int64_t end = min64((part + 1) * TASK_LENGTH, shape_count(&job->call->inputs[0].shape));
    struct linear_run run;

    for (run.first = part * TASK_LENGTH; run.first < end; run.first += RUN_LENGTH) {
        run.count = min64(end - run.first, RUN_LENGTH);
        load_run(&job->geometry, job->call->inputs, &run);
        job->convert(job->call, &run);
    }
}

static frl_status convert_all(struct linear_job *job)
{
    const struct op_call *call = job->call;

    FRL_TRY(linear_resolve(call->params, call->inputs, &job->geometry));
    pool_for(call->pool, ceil_div(shape_count(&call->inputs[0].shape), TASK_LENGTH), convert_part,
             job);
    return FRL_OK;
}

static frl_status quantize_all(const struct op_call *call)
{
    return convert_all(&(struct linear_job){call, quantize_run});
}

static frl_status dequantize_all(const struct op_call *call)
{
    return convert_all(&(struct linear_job){call, dequantize_run});
}

#define LINEAR_OP(op_domain, first_opset, ...)                                           \
    {                                                                                    \
        .domain = (op_domain), .since = (first_opset), .min_inputs = 2, .max_inputs = 3, \
        .min_outputs = 1, .max_outputs = 1, .params_size = sizeof(struct linear_params), \
        .parse = linear_parse, __VA_ARGS__                                               \
    }
#define QUANTIZE                                                             \
    .name = "QuantizeLinear", .dtypes = DTYPES_SCALE | DTYPE_BIT(FRL_INT32), \
    .flags = OP_QUANTIZES, .shape = quantize_shape, .run = quantize_all
#define DEQUANTIZE                                                            \
    .name = "DequantizeLinear", .dtypes = DTYPES_CODE | DTYPE_BIT(FRL_INT32), \
    .shape = dequantize_shape, .run = dequantize_all

const struct op op_quantize_linear = LINEAR_OP(NULL, 10, QUANTIZE);
const struct op op_dequantize_linear = LINEAR_OP(NULL, 10, DEQUANTIZE);
const struct op op_microsoft_quantize_linear = LINEAR_OP(MICROSOFT_DOMAIN, 1, QUANTIZE);
const struct op op_microsoft_dequantize_linear = LINEAR_OP(MICROSOFT_DOMAIN, 1, DEQUANTIZE);
