/* GroupedMatMul: each token times the weights of the groups (experts) that it selects. */
#include "ops/index/elements.h"

enum {
    /* A task's rows and columns. Its rows mostly share a group, whose strip then stays in cache. */
    TILE_ROWS = 16,
    TILE_COLUMNS = 64,
    /* Partial sums of a dot product, which the compiler may then vectorise. */
    LANES = 16
};

struct grouped_params {
    bool transpose;
};

static frl_status grouped_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_bool(node, "transB", &((struct grouped_params *)params)->transpose);
}

static frl_status grouped_shape(const struct op_call *call)
{
    const struct grouped_params *grouped = call->params;
    const struct shape *input = &call->inputs[0].shape;
    const struct shape *weights = &call->inputs[1].shape;
    const struct shape *indices = &call->inputs[2].shape;

    OP_CHECK(input->rank == 2 && weights->rank == 3 &&
                 input->dims[1] == weights->dims[grouped->transpose ? 2 : 1],
             "the input and the weights must be [M,K] and %s, not %s and %s",
             grouped->transpose ? "[G,N,K]" : "[G,K,N]", shape_format(input).text,
             shape_format(weights).text);
    FRL_TRY(argument_check_dtype(&call->inputs[2], DTYPES_INDEX, "a group index"));
    OP_CHECK(indices->rank == 2 && indices->dims[0] == input->dims[0],
             "the group indices must be [%" PRId64 ",S], not %s", input->dims[0],
             shape_format(indices).text);
    int64_t n = weights->dims[grouped->transpose ? 1 : 2];
    struct shape bias = {2, {weights->dims[0], n}};

    OP_CHECK(!op_has_input(call, 3) || shape_equal(&call->inputs[3].shape, &bias),
             "the bias must be %s, not %s", shape_format(&bias).text,
             shape_format(&call->inputs[3].shape).text);
    call->outputs[0] =
        (struct view){call->inputs[0].dtype, {3, {indices->dims[0], indices->dims[1], n}}, NULL};
    return FRL_OK;
}

/* `count` columns of one row of the output. The offsets are in elements. */
struct strip {
    int64_t n, k, count;
    int64_t input, weights, bias, output;
};

#define DEFINE_MULTIPLY(name, real)                                                         \
    static void name(const struct op_call *call, const struct strip *strip, bool transpose) \
    {                                                                                       \
        const real *input = (const real *)call->inputs[0].data + strip->input;              \
        const real *weights = (const real *)call->inputs[1].data + strip->weights;          \
        const real *bias = op_has_input(call, 3) ? call->inputs[3].data : NULL;             \
        real sums[TILE_COLUMNS] = {0};                                                      \
                                                                                            \
        for (int64_t i = 0; !transpose && i < strip->k; i++) {                              \
            for (int64_t j = 0; j < strip->count; j++)                                      \
                sums[j] += input[i] * weights[i * strip->n + j];                            \
        }                                                                                   \
        for (int64_t j = 0; transpose && j < strip->count; j++) {                           \
            real lanes[LANES] = {0};                                                        \
            int64_t i = 0;                                                                  \
                                                                                            \
            for (; i + LANES <= strip->k; i += LANES) {                                     \
                for (int lane = 0; lane < LANES; lane++)                                    \
                    lanes[lane] += input[i + lane] * weights[j * strip->k + i + lane];      \
            }                                                                               \
            for (; i < strip->k; i++)                                                       \
                sums[j] += input[i] * weights[j * strip->k + i];                            \
            for (int lane = 0; lane < LANES; lane++)                                        \
                sums[j] += lanes[lane];                                                     \
        }                                                                                   \
        for (int64_t j = 0; bias && j < strip->count; j++)                                  \
            sums[j] += bias[strip->bias + j];                                               \
        memcpy((char *)call->outputs[0].data + (size_t)strip->output * sizeof(real), sums,  \
               (size_t)strip->count * sizeof(real));                                        \
    }

DEFINE_MULTIPLY(multiply_float32, float)
DEFINE_MULTIPLY(multiply_float64, double)

struct grouped_job {
    const struct op_call *call;
    const int64_t *order; /* the output's rows, by group */
    int64_t rows, strips;
};

static void multiply_tile(const void *context, int64_t tile, int worker)
{
    const struct grouped_job *job = context;
    const struct op_call *call = job->call;
    bool transpose = ((const struct grouped_params *)call->params)->transpose;
    int64_t n = call->outputs[0].shape.dims[2];
    int64_t k = call->inputs[0].shape.dims[1];
    int64_t first = tile / job->strips * TILE_ROWS;
    int64_t column = tile % job->strips * TILE_COLUMNS;

    for (int64_t i = first; i < min64(first + TILE_ROWS, job->rows); i++) {
        int64_t row = job->order[i];
        int64_t group = index_read(&call->inputs[2], row);
        struct strip strip = {
            .n = n,
            .k = k,
            .count = min64(TILE_COLUMNS, n - column),
            .input = row / call->outputs[0].shape.dims[1] * k,
            .weights = k ? group * n * k + column * (transpose ? k : 1) : 0,
            .bias = group * n + column,
            .output = row * n + column,
        };

        if (call->inputs[0].dtype == FRL_FLOAT32)
            multiply_float32(call, &strip, transpose);
        else
            multiply_float64(call, &strip, transpose);
    }
}

static frl_status grouped_run(const struct op_call *call)
{
    FRL_BUFFER(int64_t) *starts = NULL;
    FRL_BUFFER(int64_t) *order = NULL;
    const struct view *indices = &call->inputs[2];
    int64_t groups = call->inputs[1].shape.dims[0];
    int64_t rows = shape_count(&indices->shape);

    FRL_TRY(MEMORY_NEW(starts, groups + 1));
    FRL_TRY(MEMORY_NEW(order, rows));
    for (int64_t row = 0; row < rows; row++) {
        int64_t group = index_read(indices, row);

        OP_CHECK(group >= 0 && group < groups,
                 "index %" PRId64 " is out of range for %" PRId64 " groups", group, groups);
        starts[group + 1]++;
    }
    for (int64_t group = 1; group < groups; group++)
        starts[group] += starts[group - 1];
    for (int64_t row = 0; row < rows; row++)
        order[starts[index_read(indices, row)]++] = row;
    struct grouped_job job = {call, order, rows,
                              ceil_div(call->outputs[0].shape.dims[2], TILE_COLUMNS)};

    pool_for(call->pool, ceil_div(rows, TILE_ROWS) * job.strips, multiply_tile, &job);
    return FRL_OK;
}

static double grouped_flops(const struct op_call *call)
{
    return 2 * (double)shape_count(&call->outputs[0].shape) * (double)call->inputs[0].shape.dims[1];
}

const struct op op_grouped_matmul = {
    .name = "GroupedMatMul",
    .since = 29,
    .min_inputs = 3,
    .max_inputs = 4,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .same_type = INPUT_BIT(1) | INPUT_BIT(3),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct grouped_params),
    .parse = grouped_parse,
    .shape = grouped_shape,
    .run = grouped_run,
    .flops = grouped_flops,
};
