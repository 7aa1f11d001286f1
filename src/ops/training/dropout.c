/* Dropout. With a seed, a node's first draw is that of the standard's reference, which is NumPy's
 * Mersenne Twister; its n-th is that of the seed plus n. */
#include "base/sync.h"
#include "ops/index/elements.h"
#include "ops/math/cast.h"

enum {
    TWISTER_WORDS = 624,
    TWISTER_OFFSET = 397
};

struct twister {
    uint32_t words[TWISTER_WORDS];
    int next;
};

static void twister_seed(struct twister *twister, uint32_t seed)
{
    twister->next = 0;
    twister->words[0] = seed;
    for (uint32_t i = 1; i < TWISTER_WORDS; i++)
        twister->words[i] = 1812433253U * (twister->words[i - 1] ^ twister->words[i - 1] >> 30) + i;
}

static uint32_t twister_bits(struct twister *twister)
{
    uint32_t *words = twister->words;
    const int at = twister->next;

    twister->next = (at + 1) % TWISTER_WORDS;
    const uint32_t joined = (words[at] & 0x80000000U) | (words[twister->next] & 0x7FFFFFFFU);
    uint32_t bits =
        words[(at + TWISTER_OFFSET) % TWISTER_WORDS] ^ joined >> 1 ^ (joined & 1) * 0x9908B0DFU;

    words[at] = bits;
    bits ^= bits >> 11;
    bits ^= bits << 7 & 0x9D2C5680U;
    bits ^= bits << 15 & 0xEFC60000U;
    return bits ^ bits >> 18;
}

/* In [0, 1). */
static double twister_uniform(struct twister *twister)
{
    const int64_t high = twister_bits(twister) >> 5;

    return (double)(high << 26 | twister_bits(twister) >> 6) * 0x1p-53;
}

struct dropout_params {
    bool is_seeded;
    int64_t seed;
    _Atomic uint32_t *draws;
};

static frl_status dropout_parse(const struct node *node, struct region *region, void *params)
{
    struct dropout_params *dropout = params;

    dropout->is_seeded = attribute_find(node, "seed") != NULL;
    FRL_TRY(attribute_int(node, "seed", &dropout->seed));
    return REGION_NEW(region, dropout->draws, 1);
}

static frl_status dropout_shape(const struct op_call *call)
{
    const struct view *input = &call->inputs[0];

    call->outputs[1].dtype = call->opset < 10 ? input->dtype : FRL_BOOL;
    call->outputs[1].shape = input->shape;
    return op_shape_like_input(call);
}

static void draw(const struct op_call *call, double ratio)
{
    const struct dropout_params *dropout = call->params;
    const struct view *input = &call->inputs[0], *mask = &call->outputs[1];
    /* The clock is read for each call, so that forked processes part ways. */
    const uint64_t seed =
        dropout->is_seeded ? (uint64_t)dropout->seed : (uint64_t)clock_now() ^ (uintptr_t)dropout;
    const double scale = 1 / (1 - ratio);
    struct twister twister;

    twister_seed(&twister, (uint32_t)seed +
                               atomic_fetch_add_explicit(dropout->draws, 1, memory_order_relaxed));
    for (int64_t i = 0, count = shape_count(&input->shape); i < count; i++) {
        const bool is_kept = twister_uniform(&twister) >= ratio;

        element_set(input->dtype, call->outputs[0].data, i,
                    element_get(input->dtype, input->data, i) * is_kept * scale);
        if (call->output_count > 1)
            element_set_int(mask->dtype, mask->data, i, is_kept);
    }
}

static frl_status dropout_run(const struct op_call *call)
{
    const struct view *mask = &call->outputs[1];
    double ratio = 0.5;
    int64_t training = 0;

    FRL_TRY(argument_real(&call->inputs[1], "ratio", &ratio));
    FRL_TRY(argument_int(&call->inputs[2], "training_mode", &training));
    if (training && ratio != 0) {
        OP_CHECK(ratio > 0 && ratio < 1, "the ratio must be from 0 to below 1, not %g", ratio);
        draw(call, ratio);
        return FRL_OK;
    }
    memcpy(call->outputs[0].data, call->inputs[0].data, view_bytes(&call->inputs[0]));
    if (call->output_count == 1)
        return FRL_OK;
    element_set(mask->dtype, mask->data, 0, 1);
    index_repeat(mask->data, index_element_size(mask), (int64_t)view_bytes(mask));
    return FRL_OK;
}

const struct op op_dropout = {
    .name = "Dropout",
    .min_inputs = 1,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 2,
    .dtypes = DTYPES_FLOAT | DTYPES_FLOAT8,
    .flags = OP_RANDOM,
    .params_size = sizeof(struct dropout_params),
    .parse = dropout_parse,
    .shape = dropout_shape,
    .run = dropout_run,
};
