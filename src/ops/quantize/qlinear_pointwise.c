/* The QLinear operators that work element by element, and QLinearConcat. */
#include <math.h>

#include "ops/index/axis.h"
#include "ops/operators.h"
#include "ops/quantize/qlinear.h"
#include "tensor/walk.h"

/* `triple` is a tensor, its scale and its zero point. */
static frl_status check_triple(const struct view *triple, frl_dtype dtype, const char *what)
{
    FRL_TRY(argument_check_dtype(triple, DTYPES_BYTE, what));
    OP_CHECK(triple->dtype == dtype, "%s is %s, but must be %s", what,
             frl_dtype_name(triple->dtype), frl_dtype_name(dtype));
    return affine_check(triple + 1, dtype, what);
}

/* A function of one 8-bit code is a table. This gives the real number that each byte stands for. */
static void decode_every_byte(const struct view *triple, float *values)
{
    uint8_t bytes[CODE_COUNT];

    for (int i = 0; i < CODE_COUNT; i++)
        bytes[i] = (uint8_t)i;
    affine_decode(affine_read(triple + 1), &(struct view){triple->dtype, .data = bytes}, 0, 1,
                  CODE_COUNT, values);
}

struct table {
    uint8_t codes[CODE_COUNT];
};

static struct table encode_table(const float *values, frl_dtype dtype, const struct view *pair)
{
    struct table table = {0};

    affine_encode(affine_read(pair), &(struct view){dtype, .data = table.codes}, 0, CODE_COUNT,
                  values);
    return table;
}

static struct table rescaling_table(const struct view *triple, const struct view *output_pair)
{
    float values[CODE_COUNT];

    decode_every_byte(triple, values);
    return encode_table(values, triple->dtype, output_pair);
}

static void look_up(const struct table *table, const uint8_t *codes, int64_t count, uint8_t *out)
{
    for (int64_t i = 0; i < count; i++)
        out[i] = table->codes[codes[i]];
}

frl_status qlinear_unary_shape(const struct op_call *call)
{
    FRL_TRY(check_triple(call->inputs, call->inputs[0].dtype, "the input"));
    FRL_TRY(affine_check(call->inputs + 3, call->inputs[0].dtype, "the output"));
    return op_shape_like_input(call);
}

static frl_status map_codes(const struct op_call *call, const float *results)
{
    const struct view *input = call->inputs;
    struct table table = encode_table(results, input->dtype, call->inputs + 3);

    look_up(&table, input->data, shape_count(&input->shape), call->outputs[0].data);
    return FRL_OK;
}

static frl_status sigmoid_run(const struct op_call *call)
{
    float values[CODE_COUNT];

    decode_every_byte(call->inputs, values);
    for (int i = 0; i < CODE_COUNT; i++)
        values[i] = (float)(1 / (1 + exp(-(double)values[i])));
    return map_codes(call, values);
}

static frl_status leaky_relu_parse(const struct node *node, struct region *region, void *params)
{
    struct qlinear_leaky_relu_params *leaky = params;

    leaky->alpha = 0.01F;
    return attribute_float(node, "alpha", &leaky->alpha);
}

static frl_status leaky_relu_run(const struct op_call *call)
{
    const struct qlinear_leaky_relu_params *leaky = call->params;
    float values[CODE_COUNT];

    decode_every_byte(call->inputs, values);
    for (int i = 0; i < CODE_COUNT; i++)
        values[i] *= values[i] < 0 ? leaky->alpha : 1;
    return map_codes(call, values);
}

/* `inputs` are two triples, then the output's scale and zero point. */
static frl_status pair_shape(const struct view *inputs, struct view *output)
{
    output->dtype = inputs[0].dtype;
    FRL_TRY(check_triple(inputs, output->dtype, "the first operand"));
    FRL_TRY(check_triple(inputs + 3, output->dtype, "the second operand"));
    FRL_TRY(affine_check(inputs + 6, output->dtype, "the output"));
    return shape_broadcast(&inputs[0].shape, &inputs[3].shape, &output->shape);
}

static frl_status binary_shape(const struct op_call *call)
{
    return pair_shape(call->inputs, call->outputs);
}

/* Its operands are the output, the two of the pair, and the condition if there is one. */
static struct walk pair_walk(const struct view *output, const struct view *inputs,
                             const struct view *condition)
{
    struct walk walk = walk_start(&output->shape);

    walk_add(&walk, &output->shape, NULL);
    walk_add(&walk, &inputs[0].shape, NULL);
    walk_add(&walk, &inputs[3].shape, NULL);
    if (condition)
        walk_add(&walk, &condition->shape, NULL);
    walk_simplify(&walk);
    return walk;
}

struct binary_job {
    const struct op_call *call;
    bool multiplies;
    struct walk walk;
    struct affine affines[3];
};

static void combine_part(const void *context, int64_t part, int worker)
{
    const struct binary_job *job = context;
    int64_t length = walk_length(&job->walk);
    int64_t end = min64((part + 1) * TASK_LENGTH, shape_count(&job->walk.shape));
    float values[2][RUN_LENGTH];

    for (int64_t first = part * TASK_LENGTH, count = 0; first < end; first += count) {
        int64_t offsets[WALK_MAX_OPERANDS];

        count = min64(min64(end - first, length - first % length), RUN_LENGTH);
        walk_offsets(&job->walk, first / length, offsets);
        for (int side = 0; side < 2; side++) {
            int64_t step = walk_step(&job->walk, side + 1);

            affine_decode(job->affines[side], &job->call->inputs[3 * side],
                          offsets[side + 1] + first % length * step, step, count, values[side]);
        }
        if (job->multiplies)
            FOR_LANES(count, values[0][i] *= values[1][i]);
        else
            FOR_LANES(count, values[0][i] += values[1][i]);
        affine_encode(job->affines[2], job->call->outputs, first, count, values[0]);
    }
}

static frl_status combine(const struct op_call *call, bool multiplies)
{
    const struct view *inputs = call->inputs;
    struct binary_job job = {
        call,
        multiplies,
        pair_walk(call->outputs, inputs, NULL),
        {affine_read(inputs + 1), affine_read(inputs + 4), affine_read(inputs + 6)},
    };

    pool_for(call->pool, ceil_div(shape_count(&job.walk.shape), TASK_LENGTH), combine_part, &job);
    return FRL_OK;
}

static frl_status add_run(const struct op_call *call)
{
    return combine(call, false);
}

static frl_status mul_run(const struct op_call *call)
{
    return combine(call, true);
}

static frl_status where_shape(const struct op_call *call)
{
    struct view *output = call->outputs;

    FRL_TRY(pair_shape(call->inputs + 1, output));
    return shape_broadcast(&output->shape, &call->inputs[0].shape, &output->shape);
}

static frl_status where_run(const struct op_call *call)
{
    const struct view *inputs = call->inputs + 1;
    const uint8_t *condition = call->inputs[0].data;
    uint8_t *output = call->outputs[0].data;
    struct table tables[] = {rescaling_table(inputs, inputs + 6),
                             rescaling_table(inputs + 3, inputs + 6)};
    struct walk walk = pair_walk(call->outputs, inputs, call->inputs);

    for (int64_t row = 0, rows = walk_rows(&walk); row < rows; row++) {
        int64_t offsets[WALK_MAX_OPERANDS];

        walk_offsets(&walk, row, offsets);
        for (int64_t i = 0; i < walk_length(&walk); i++) {
            int side = !condition[offsets[3] + i * walk_step(&walk, 3)];
            const uint8_t *codes = inputs[3 * side].data;

            *output++ =
                tables[side].codes[codes[offsets[side + 1] + i * walk_step(&walk, side + 1)]];
        }
    }
    return FRL_OK;
}

static frl_status concat_parse(const struct node *node, struct region *region, void *params)
{
    FRL_CHECK(node->input_count % 3 == 2, FRL_BAD_MODEL,
              "it has %zu inputs, and needs two for the output and three for each tensor",
              node->input_count);
    return op_concat.parse(node, region, params);
}

static frl_status concat_shape(const struct op_call *call)
{
    FRL_BUFFER(struct view) *tensors = NULL;
    struct op_call plain = *call;
    frl_dtype dtype = call->inputs[1].dtype;

    plain.input_count = call->input_count / 3;
    FRL_TRY(MEMORY_NEW(tensors, plain.input_count));
    FRL_TRY(affine_check(call->inputs, dtype, "the output"));
    for (size_t i = 0; i < plain.input_count; i++) {
        FRL_TRY(check_triple(&call->inputs[2 + 3 * i], dtype, "an input"));
        tensors[i] = call->inputs[2 + 3 * i];
    }
    plain.inputs = tensors;
    return op_concat.shape(&plain);
}

static frl_status concat_run(const struct op_call *call)
{
    const struct axis_params *params = call->params;
    const struct shape *joined = &call->outputs[0].shape;
    uint8_t *next = call->outputs[0].data;
    int axis = 0;

    FRL_TRY(shape_axis(params->axis, joined->rank, &axis));
    int64_t rows = shape_span(joined, 0, axis);
    int64_t stride = shape_span(joined, axis, joined->rank);

    for (size_t i = 2; i < call->input_count; i += 3) {
        const struct view *input = &call->inputs[i];
        struct table table = rescaling_table(input, call->inputs);
        int64_t width = shape_span(&input->shape, axis, joined->rank);

        for (int64_t row = 0; width && row < rows; row++)
            look_up(&table, (const uint8_t *)input->data + row * width, width, next + row * stride);
        next += width;
    }
    return FRL_OK;
}

/* A zero point between the inputs that are needed may be left out, so the shape rules count them.
 */
const struct op op_qlinear_sigmoid = {
    QLINEAR_OP("QLinearSigmoid", 2, 5),
    .shape = qlinear_unary_shape,
    .run = sigmoid_run,
};

const struct op op_qlinear_leaky_relu = {
    QLINEAR_OP("QLinearLeakyRelu", 2, 5),
    .params_size = sizeof(struct qlinear_leaky_relu_params),
    .parse = leaky_relu_parse,
    .shape = qlinear_unary_shape,
    .run = leaky_relu_run,
};

const struct op op_qlinear_add = {QLINEAR_OP("QLinearAdd", 2, 8), .shape = binary_shape,
                                  .run = add_run};
const struct op op_qlinear_mul = {QLINEAR_OP("QLinearMul", 2, 8), .shape = binary_shape,
                                  .run = mul_run};

const struct op op_qlinear_where = {
    QLINEAR_OP("QLinearWhere", 9, 9),
    .dtypes = DTYPE_BIT(FRL_BOOL),
    .shape = where_shape,
    .run = where_run,
};

const struct op op_qlinear_concat = {
    QLINEAR_OP("QLinearConcat", 5, VARIADIC),
    .params_size = sizeof(struct axis_params),
    .parse = concat_parse,
    .shape = concat_shape,
    .run = concat_run,
};
