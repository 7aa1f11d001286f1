/* The random generators. With a seed, a model's n-th run of a node always gives the same numbers.
 */
#include <math.h>

#include "base/sync.h"
#include "ops/arguments.h"
#include "ops/real.h"
#include "tensor/minifloat.h"

struct random_params {
    frl_dtype dtype;    /* FRL_UNDEFINED for the input's */
    struct shape shape; /* where there is no input */
    bool seeded;
    float seed;
    float low, high, mean, scale;
    int64_t sample_size;
    /* All that the threads share: each call draws from a stream of its own. */
    _Atomic uint64_t *calls;
};

/* SplitMix64. */
static uint64_t next_bits(uint64_t *state)
{
    uint64_t bits = *state += 0x9E3779B97F4A7C15;

    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

/* In [0, 1). */
static double next_uniform(uint64_t *state)
{
    return (double)(int64_t)(next_bits(state) >> 11) * 0x1p-53;
}

static uint64_t open_stream(const struct random_params *random)
{
    /* The clock is read for each call, so that forked processes part ways. */
    uint64_t state = random->seeded ? float_to_bits(random->seed)
                                    : (uint64_t)clock_now() ^ (uintptr_t)random << 16;

    state = next_bits(&state) + atomic_fetch_add_explicit(random->calls, 1, memory_order_relaxed);
    return next_bits(&state);
}

static frl_status random_parse(const struct node *node, struct region *region, void *params)
{
    struct random_params *random = params;
    struct int_list dims = {0};

    *random = (struct random_params){
        .seeded = attribute_find(node, "seed") != NULL, .high = 1, .scale = 1, .sample_size = 1};
    if (node->op->max_inputs == 0) {
        random->dtype = FRL_FLOAT32;
        FRL_TRY(attribute_require(node, "shape"));
        FRL_TRY(attribute_ints(node, "shape", &dims));
        FRL_TRY(shape_from_dims(dims.items, dims.count, &random->shape));
    }
    FRL_TRY(attribute_dtype(node, "dtype", &random->dtype));
    FRL_TRY(attribute_float(node, "seed", &random->seed));
    FRL_TRY(attribute_float(node, "low", &random->low));
    FRL_TRY(attribute_float(node, "high", &random->high));
    FRL_TRY(attribute_float(node, "mean", &random->mean));
    FRL_TRY(attribute_float(node, "scale", &random->scale));
    FRL_TRY(attribute_int(node, "sample_size", &random->sample_size));
    return REGION_NEW(region, random->calls, 1);
}

static frl_status shape_among(const struct op_call *call, uint64_t dtypes)
{
    const struct random_params *random = call->params;
    struct view *output = &call->outputs[0];

    *output = (struct view){random->dtype, random->shape, NULL};
    if (op_has_input(call, 0)) {
        output->shape = call->inputs[0].shape;
        output->dtype = random->dtype ? random->dtype : call->inputs[0].dtype;
    }
    return argument_check_dtype(output, dtypes, "an output");
}

static frl_status random_shape(const struct op_call *call)
{
    return shape_among(call, DTYPES_FLOAT);
}

static frl_status uniform_run(const struct op_call *call)
{
    const struct random_params *random = call->params;
    const struct view *output = &call->outputs[0];
    int64_t count = shape_count(&output->shape);
    uint64_t state = open_stream(random);
    double width = (double)random->high - random->low;

    for (int64_t i = 0; i < count; i++) {
        real_set(output, i, random->low + width * next_uniform(&state));
        /* Rounding can reach the bound, which is outside the interval. */
        if (real_get(output, i) == random->high)
            real_set(output, i, random->low);
    }
    return FRL_OK;
}

/* Marsaglia's polar method, which makes two numbers of a point in the unit disc. */
static frl_status normal_run(const struct op_call *call)
{
    const struct random_params *random = call->params;
    const struct view *output = &call->outputs[0];
    int64_t count = shape_count(&output->shape);
    uint64_t state = open_stream(random);

    for (int64_t i = 0; i < count; i += 2) {
        double x = 0, y = 0, square = 0;

        while (square == 0 || square >= 1) {
            x = 2 * next_uniform(&state) - 1;
            y = 2 * next_uniform(&state) - 1;
            square = x * x + y * y;
        }
        const double factor = random->scale * sqrt(-2 * log(square) / square);

        real_set(output, i, random->mean + factor * x);
        if (i + 1 < count)
            real_set(output, i + 1, random->mean + factor * y);
    }
    return FRL_OK;
}

static frl_status bernoulli_shape(const struct op_call *call)
{
    return shape_among(call, DTYPES_NUMBER | DTYPE_BIT(FRL_BOOL));
}

static frl_status bernoulli_run(const struct op_call *call)
{
    const struct view *input = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    int64_t count = shape_count(&output->shape);
    uint64_t state = open_stream(call->params);

    for (int64_t i = 0; i < count; i++) {
        double probability = real_get(input, i);

        OP_CHECK(probability >= 0 && probability <= 1, "%g is not a probability", probability);
        real_set(output, i, next_uniform(&state) < probability);
    }
    return FRL_OK;
}

static frl_status multinomial_shape(const struct op_call *call)
{
    const struct random_params *random = call->params;
    const struct shape *input = &call->inputs[0].shape;

    OP_CHECK(input->rank == 2 && input->dims[1] > 0 && input->dims[1] <= INT32_MAX,
             "the input must be [batch,classes], not %s", shape_format(input).text);
    OP_CHECK(random->sample_size >= 0, "sample_size is %" PRId64, random->sample_size);
    call->outputs[0] = (struct view){random->dtype ? random->dtype : FRL_INT32,
                                     {2, {input->dims[0], random->sample_size}},
                                     NULL};
    return argument_check_dtype(&call->outputs[0], DTYPES_INDEX, "an output");
}

/* Turns log-probabilities into running sums of weights. */
static frl_status accumulate_weights(double *values, int64_t count)
{
    double highest = -INFINITY;
    double sum = 0;

    for (int64_t i = 0; i < count; i++)
        highest = values[i] > highest ? values[i] : highest;
    for (int64_t i = 0; i < count; i++) {
        sum += exp(values[i] - highest);
        values[i] = sum;
    }
    OP_CHECK(!isnan(sum), "a row of log-probabilities holds NaN or +inf, or only -inf");
    return FRL_OK;
}

/* The first class whose running sum is above `target`. */
static int64_t find_class(const double *sums, int64_t count, double target)
{
    int64_t low = 0;

    for (int64_t high = count - 1; low < high;) {
        int64_t middle = (low + high) / 2;

        if (sums[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static frl_status multinomial_run(const struct op_call *call)
{
    FRL_BUFFER(double) *sums = NULL;
    const struct view *input = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    int64_t classes = input->shape.dims[1];
    int64_t samples = output->shape.dims[1];
    uint64_t state = open_stream(call->params);

    FRL_TRY(MEMORY_NEW(sums, classes));
    for (int64_t row = 0; row < input->shape.dims[0]; row++) {
        for (int64_t i = 0; i < classes; i++)
            sums[i] = real_get(input, row * classes + i);
        FRL_TRY(accumulate_weights(sums, classes));
        for (int64_t i = 0; i < samples; i++) {
            element_set_int(output->dtype, output->data, row * samples + i,
                            find_class(sums, classes, next_uniform(&state) * sums[classes - 1]));
        }
    }
    return FRL_OK;
}

const struct op op_random_uniform = {
    .name = "RandomUniform",
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_RANDOM,
    .params_size = sizeof(struct random_params),
    .parse = random_parse,
    .shape = random_shape,
    .run = uniform_run,
};

const struct op op_random_uniform_like = {
    .name = "RandomUniformLike",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .shape_inputs = INPUT_BIT(0),
    .flags = OP_RANDOM,
    .params_size = sizeof(struct random_params),
    .parse = random_parse,
    .shape = random_shape,
    .run = uniform_run,
};

const struct op op_random_normal = {
    .name = "RandomNormal",
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_RANDOM,
    .params_size = sizeof(struct random_params),
    .parse = random_parse,
    .shape = random_shape,
    .run = normal_run,
};

const struct op op_random_normal_like = {
    .name = "RandomNormalLike",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .shape_inputs = INPUT_BIT(0),
    .flags = OP_RANDOM,
    .params_size = sizeof(struct random_params),
    .parse = random_parse,
    .shape = random_shape,
    .run = normal_run,
};

const struct op op_bernoulli = {
    .name = "Bernoulli",
    .since = 15,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .flags = OP_RANDOM,
    .params_size = sizeof(struct random_params),
    .parse = random_parse,
    .shape = bernoulli_shape,
    .run = bernoulli_run,
};

const struct op op_multinomial = {
    .name = "Multinomial",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .flags = OP_RANDOM,
    .params_size = sizeof(struct random_params),
    .parse = random_parse,
    .shape = multinomial_shape,
    .run = multinomial_run,
};
