/* DynamicQuantizeLinear. */
#include <math.h>

#include "ops/quantize/linear.h"

struct affine affine_of_range(float low, float high)
{
    float scale = high == low ? 1 : (high - low) / UINT8_MAX;

    return (struct affine){scale, rintf(fminf(fmaxf(-low / scale, 0), UINT8_MAX))};
}

/* The range always holds 0, and passes over NaN. */
static struct affine affine_spanning(const float *values, int64_t count)
{
    float lows[LANES] = {0};
    float highs[LANES] = {0};
    float low = 0;
    float high = 0;
    int64_t done = 0;

    for (; done + LANES <= count; done += LANES) {
        for (int i = 0; i < LANES; i++) {
            lows[i] = values[done + i] < lows[i] ? values[done + i] : lows[i];
            highs[i] = values[done + i] > highs[i] ? values[done + i] : highs[i];
        }
    }
    for (int i = 0; i < LANES; i++) {
        float rest = done + i < count ? values[done + i] : 0;

        low = fminf(low, fminf(lows[i], rest));
        high = fmaxf(high, fmaxf(highs[i], rest));
    }
    return affine_of_range(low, high);
}

void round_dynamically(const float *values, int64_t count, float *out)
{
    const struct affine affine = affine_spanning(values, count);
    uint8_t bytes[RUN_LENGTH];
    const struct view codes = {FRL_UINT8, .data = bytes};

    for (int64_t first = 0; first < count; first += RUN_LENGTH) {
        const int64_t length = min64(count - first, RUN_LENGTH);

        affine_encode(affine, &codes, 0, length, values + first);
        affine_decode(affine, &codes, 0, 1, length, out + first);
    }
}

struct dynamic_job {
    const float *values;
    const struct view *codes;
    struct affine affine;
};

static void encode_part(const void *context, int64_t part, int worker)
{
    const struct dynamic_job *job = context;
    int64_t first = part * TASK_LENGTH;

    affine_encode(job->affine, job->codes, first,
                  min64(shape_count(&job->codes->shape) - first, TASK_LENGTH), job->values + first);
}

struct affine quantize_dynamically(const struct view *input, const struct view *codes,
                                   struct pool *pool)
{
    int64_t count = shape_count(&input->shape);
    struct dynamic_job job = {input->data, codes, affine_spanning(input->data, count)};

    pool_for(pool, ceil_div(count, TASK_LENGTH), encode_part, &job);
    return job.affine;
}

static frl_status dynamic_shape(const struct op_call *call)
{
    call->outputs[0] = (struct view){FRL_UINT8, call->inputs[0].shape, NULL};
    call->outputs[1] = (struct view){.dtype = FRL_FLOAT32};
    call->outputs[2] = (struct view){.dtype = FRL_UINT8};
    return FRL_OK;
}

static frl_status dynamic_run(const struct op_call *call)
{
    struct affine affine = quantize_dynamically(call->inputs, call->outputs, call->pool);

    *(float *)call->outputs[1].data = affine.scale;
    *(uint8_t *)call->outputs[2].data = (uint8_t)affine.zero;
    return FRL_OK;
}

const struct op op_dynamic_quantize_linear = {
    .name = "DynamicQuantizeLinear",
    .since = 11,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 3,
    .max_outputs = 3,
    .dtypes = DTYPE_BIT(FRL_FLOAT32),
    .flags = OP_QUANTIZES,
    .shape = dynamic_shape,
    .run = dynamic_run,
};
