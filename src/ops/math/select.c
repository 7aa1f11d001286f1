/* Where. */
#include <string.h>

#include "ops/index/elements.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"

#define WHERE_LOOP(size)                                                                  \
    static void where_##size(struct block *block)                                         \
    {                                                                                     \
        char *results = block->output;                                                    \
        const uint8_t *conditions = block->inputs[0];                                     \
        const char *const sources[] = {block->inputs[2], block->inputs[1]};               \
                                                                                          \
        for (int64_t i = 0, count = block->count; i < count; i++)                         \
            memcpy(results + i * (size), sources[conditions[i] != 0] + i * (size), size); \
    }

WHERE_LOOP(1)
WHERE_LOOP(2)
WHERE_LOOP(4)
WHERE_LOOP(8)
WHERE_LOOP(16)

static frl_status where_shape(const struct op_call *call)
{
    frl_dtype dtype = call->inputs[1].dtype;

    OP_CHECK(call->inputs[2].dtype == dtype, "input 2 is %s, but input 1 is %s",
             frl_dtype_name(call->inputs[2].dtype), frl_dtype_name(dtype));
    call->outputs[0].dtype = dtype;
    return elementwise_broadcast(call, &call->outputs[0].shape);
}

static frl_status where_run(const struct op_call *call)
{
    static const block_loop loops[] = {where_1, where_2, where_4, where_8, where_16};
    frl_dtype dtype = call->outputs[0].dtype;
    struct elementwise_job job = {
        .loop = loops[__builtin_ctzl(frl_dtype_size(dtype))],
        .output = &call->outputs[0],
        .output_working = dtype,
        .input_count = 3,
        .inputs = {&call->inputs[0], &call->inputs[1], &call->inputs[2]},
        .working = {FRL_BOOL, dtype, dtype},
    };

    return elementwise_execute(&job, call->pool);
}

const struct op op_where = {
    .name = "Where",
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_BOOL),
    .shape = where_shape,
    .run = where_run,
};
