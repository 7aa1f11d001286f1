/* Scatter, ScatterElements and ScatterND. Updates apply in order, so the last of a duplicate wins.
 */
#include <math.h>

#include "ops/index/addresses.h"
#include "ops/index/elements.h"
#include "tensor/copy_block.h"

enum scatter_reduction {
    SCATTER_NONE,
    SCATTER_ADD,
    SCATTER_MUL,
    SCATTER_MAX,
    SCATTER_MIN,
    SCATTER_MEAN
};

struct scatter_params {
    struct address_params address;
    int reduction;
};

static frl_status scatter_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const reductions[] = {"none", "add", "mul", "max", "min", "mean", NULL};
    struct scatter_params *scatter = params;

    FRL_TRY(axis_params_parse(node, region, params));
    return attribute_choice(node, "reduction", reductions, &scatter->reduction);
}

static frl_status scatter_nd_parse(const struct node *node, struct region *region, void *params)
{
    ((struct address_params *)params)->tuples = true;
    return scatter_parse(node, region, params);
}

static frl_status scatter_shape(const struct op_call *call)
{
    const struct scatter_params *scatter = call->params;
    const struct shape *updates = &call->inputs[2].shape;
    struct addresses addresses;

    FRL_TRY(addresses_resolve(call, NULL, &addresses));
    OP_CHECK(shape_equal(updates, &addresses.selected),
             "the updates are %s, but the indices select %s", shape_format(updates).text,
             shape_format(&addresses.selected).text);
    if (scatter->reduction != SCATTER_NONE) {
        uint64_t logical = scatter->reduction == SCATTER_MEAN ? 0 : DTYPE_BIT(FRL_BOOL);

        FRL_TRY(argument_check_dtype(&call->inputs[0], DTYPES_NUMBER | logical, "this reduction"));
    }
    return op_shape_like_input(call);
}

static inline double combine_reals(int reduction, double a, double b)
{
    if (reduction == SCATTER_ADD)
        return a + b;
    if (reduction == SCATTER_MUL)
        return a * b;
    return isnan(a) || (reduction == SCATTER_MAX ? a > b : a < b) ? a : b;
}

static int64_t combine_integers(int reduction, frl_dtype dtype, int64_t a, int64_t b)
{
    if (reduction == SCATTER_ADD)
        return (int64_t)((uint64_t)a + (uint64_t)b);
    if (reduction == SCATTER_MUL)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    bool greater = dtype == FRL_UINT64 ? (uint64_t)a > (uint64_t)b : a > b;

    return greater == (reduction == SCATTER_MAX) ? a : b;
}

static inline void combine_floats(int reduction, float *values, const float *updates, int64_t count)
{
    if (reduction == SCATTER_ADD) {
        for (int64_t i = 0; i < count; i++)
            values[i] += updates[i];
        return;
    }
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)combine_reals(reduction, values[i], updates[i]);
}

static void combine(int reduction, frl_dtype dtype, void *target, const void *updates,
                    int64_t count)
{
    if (dtype_in(dtype, DTYPES_FLOAT)) {
        for (int64_t i = 0; i < count; i++) {
            element_set(dtype, target, i,
                        combine_reals(reduction, element_get(dtype, target, i),
                                      element_get(dtype, updates, i)));
        }
    } else {
        for (int64_t i = 0; i < count; i++) {
            element_set_int(dtype, target, i,
                            combine_integers(reduction, dtype, element_get_int(dtype, target, i),
                                             element_get_int(dtype, updates, i)));
        }
    }
}

/* What a mean has seen of one element. Wide, so that the sum does not overflow where the mean fits.
 */
struct tally {
    union {
        long double real;
        __int128 integer;
    };
    int64_t count;
};

static void tally_add(struct tally *tally, frl_dtype dtype, const void *data, int64_t index)
{
    if (dtype_in(dtype, DTYPES_FLOAT))
        tally->real += element_get(dtype, data, index);
    else if (dtype == FRL_UINT64)
        tally->integer += ((const uint64_t *)data)[index];
    else
        tally->integer += element_get_int(dtype, data, index);
    tally->count++;
}

static void store_means(struct tally *tallies, const struct view *output)
{
    int64_t count = shape_count(&output->shape);

    for (int64_t i = 0; i < count; i++) {
        struct tally *tally = &tallies[i];

        if (tally->count == 0)
            continue;
        tally_add(tally, output->dtype, output->data, i);
        if (dtype_in(output->dtype, DTYPES_FLOAT)) {
            element_set(output->dtype, output->data, i, (double)(tally->real / tally->count));
        } else {
            __int128 rounded_down =
                tally->integer / tally->count - (tally->integer % tally->count < 0);

            element_set_int(output->dtype, output->data, i, (int64_t)rounded_down);
        }
    }
}

static inline __attribute__((always_inline)) void put_slice(const void *context, int64_t slice,
                                                            int64_t offset)
{
    const struct slice_mover *mover = context;

    copy_run(mover->to + offset, mover->from + slice * mover->bytes, mover->bytes);
}

struct reducer {
    int reduction;
    frl_dtype dtype;
    char *output;
    const char *updates;
    int64_t size, length; /* an element's bytes, and a slice's elements */
    struct tally *tallies;
};

static inline __attribute__((always_inline)) void reduce_slice(const void *context, int64_t slice,
                                                               int64_t offset)
{
    const struct reducer *reducer = context;
    const void *update = reducer->updates + slice * reducer->length * reducer->size;
    void *target = reducer->output + offset;

    if (reducer->reduction == SCATTER_MEAN) {
        for (int64_t i = 0; i < reducer->length; i++)
            tally_add(&reducer->tallies[offset / reducer->size + i], reducer->dtype, update, i);
    } else if (reducer->dtype == FRL_FLOAT32) {
        combine_floats(reducer->reduction, target, update, reducer->length);
    } else {
        combine(reducer->reduction, reducer->dtype, target, update, reducer->length);
    }
}

/* False if an index is out of range. */
static bool apply_updates(const struct op_call *call, const struct addresses *addresses,
                          struct tally *tallies)
{
    const int reduction = ((const struct scatter_params *)call->params)->reduction;
    const struct view *output = &call->outputs[0];
    const void *updates = call->inputs[2].data;
    const int64_t size = index_element_size(output);

#define VISIT(visitor, ...) \
    addresses_visit(addresses, &call->inputs[1], size, 0, addresses->count, visitor, &__VA_ARGS__)
#define PUT_SLICES(bytes) VISIT(put_slice, (struct slice_mover){output->data, updates, bytes})
    if (reduction == SCATTER_NONE)
        return FOR_COPY_SIZE(addresses->slice * size, PUT_SLICES);
    /* As a graph network sums its messages. */
    if (reduction == SCATTER_ADD && output->dtype == FRL_FLOAT32 && addresses->slice == 1)
        return VISIT(reduce_slice, (struct reducer){SCATTER_ADD, FRL_FLOAT32, output->data, updates,
                                                    sizeof(float), 1});
    return VISIT(reduce_slice, (struct reducer){reduction, output->dtype, output->data, updates,
                                                size, addresses->slice, tallies});
}

static frl_status scatter_run(const struct op_call *call)
{
    FRL_BUFFER(struct tally) *tallies = NULL;
    const bool is_mean = ((const struct scatter_params *)call->params)->reduction == SCATTER_MEAN;
    const struct view *output = &call->outputs[0];
    struct addresses addresses;

    FRL_TRY(addresses_resolve(call, NULL, &addresses));
    if (is_mean)
        FRL_TRY(MEMORY_NEW(tallies, shape_count(&output->shape)));
    /* A bad index must leave the caller's tensor as it was. */
    if (output->data == call->inputs[0].data)
        FRL_TRY(addresses_check(&addresses, &call->inputs[1]));
    index_start_update(call);
    if (!apply_updates(call, &addresses, tallies))
        return addresses_check(&addresses, &call->inputs[1]);
    if (is_mean)
        store_means(tallies, output);
    return FRL_OK;
}

const struct op op_scatter = {
    .name = "Scatter",
    .since = 9,
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .same_type = INPUT_BIT(2),
    .updated_input = INPUT_BIT(0),
    .params_size = sizeof(struct scatter_params),
    .parse = scatter_parse,
    .shape = scatter_shape,
    .run = scatter_run,
};

const struct op op_scatter_elements = {
    .name = "ScatterElements",
    .since = 11,
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .same_type = INPUT_BIT(2),
    .updated_input = INPUT_BIT(0),
    .params_size = sizeof(struct scatter_params),
    .parse = scatter_parse,
    .shape = scatter_shape,
    .run = scatter_run,
};

const struct op op_scatter_nd = {
    .name = "ScatterND",
    .since = 11,
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .same_type = INPUT_BIT(2),
    .updated_input = INPUT_BIT(0),
    .params_size = sizeof(struct scatter_params),
    .parse = scatter_nd_parse,
    .shape = scatter_shape,
    .run = scatter_run,
};
