/* The operators whose elements follow from their positions, and the random ones. */
#include "ops/index/generate.h"
#include "ops/contrib/contrib.h"

#include <math.h>
#include <time.h>

#include "backend/cuda/arrays/arrays.h"
#include "backend/cuda/arrays/copy.h"
#include "backend/cuda/arrays/formula.h"
#include "ops/index/axis.h"
#include "ops/index/random.h"
#include "tensor/minifloat.h"

static frl_status accept_formula(struct step_request *request, const struct formula *formula)
{
    FRL_TRY(add_formula(request, formula));
    return accept_launches(request, "generate");
}

static bool fits_a_word(frl_dtype dtype)
{
    return frl_dtype_size(dtype) <= sizeof(int64_t);
}

/* For elements that are only selected, of any type that fits a word. */
static struct array as_integers(struct array array)
{
    static const frl_dtype by_size[] = {
        [1] = FRL_INT8, [2] = FRL_INT16, [4] = FRL_INT32, [8] = FRL_INT64};

    array.stored = by_size[frl_dtype_size(array.stored)];
    return array;
}

frl_status gpu_plan_constant_of_shape(struct step_request *request)
{
    const struct view *value = request->call->params;

    if (!fits_a_word(value->dtype))
        return FRL_OK;
    FRL_TRY(add_fill(request, array_of_output(request, 0), value->data));
    return accept_launches(request, "generate");
}

frl_status gpu_plan_range(struct step_request *request)
{
    const struct array output = array_of_output(request, 0);
    struct formula formula = {
        dtype_in(output.stored, DTYPES_FLOAT) ? FRL_FLOAT64 : FRL_INT64,
        {output, {.shape = output.shape, .layout = output.layout}},
        .input_count = 3,
        .count = 2,
        {{SCALAR_MUL, 1, 3}, {SCALAR_ADD, FROM_PREVIOUS, 2}},
    };

    FRL_TRY(array_of_input(request, 0, &formula.arrays[2]));
    FRL_TRY(array_of_input(request, 2, &formula.arrays[3]));
    return accept_formula(request, &formula);
}

/* Which diagonal an element of the last two axes is on. */
static struct array diagonals_of(const struct shape *shape)
{
    return array_of_positions(shape->dims[shape->rank - 2], shape->dims[shape->rank - 1], -1, 1);
}

frl_status gpu_plan_eye_like(struct step_request *request)
{
    const struct eye_params *params = request->call->params;
    const struct array output = array_of_output(request, 0);
    const struct formula formula = {
        FRL_FLOAT64,
        {output, diagonals_of(&output.shape)},
        .input_count = 1,
        .count = 1,
        {{ELEMENT_EQUAL, 1, FROM_ALPHA, .alpha = (double)params->diagonal}},
    };

    return dtype_in(output.stored, GPU_REALS) ? accept_formula(request, &formula) : FRL_OK;
}

frl_status gpu_plan_trilu(struct step_request *request)
{
    const bool upper = *(const bool *)request->call->params;
    struct array input, diagonal;

    if (!fits_a_word(request->call->inputs[0].dtype))
        return FRL_OK;
    FRL_TRY(array_of_input(request, 0, &input));
    FRL_TRY(array_of_input(request, 1, &diagonal));
    struct formula formula = {FRL_INT64,
                              {as_integers(array_of_output_like(request, &input)),
                               as_integers(input), diagonals_of(&input.shape)},
                              .input_count = 2};
    const int code = upper ? ELEMENT_GREATER_OR_EQUAL : ELEMENT_LESS_OR_EQUAL;

    formula_append(&formula,
                   (struct element_instruction){code, 2, formula_take(&formula, diagonal)});
    formula_append(&formula, (struct element_instruction){SCALAR_MUL, FROM_PREVIOUS, 1});
    return accept_formula(request, &formula);
}

frl_status gpu_plan_one_hot(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *shape = &call->outputs[0].shape;
    struct array indices, values;
    int axis = 0;

    if (!dtype_in(call->inputs[0].dtype, GPU_REALS) || !fits_a_word(call->inputs[2].dtype))
        return FRL_OK;
    FRL_TRY(shape_axis(((const struct axis_params *)call->params)->axis, shape->rank, &axis));
    FRL_TRY(array_of_input(request, 0, &indices));
    FRL_TRY(array_of_dense_input(request, 2, &values));
    request->outputs[0].stored = values.stored;
    values.shape.rank = 0;
    const struct array classes = {.shape = {1, {shape->dims[axis]}}, .layout.strides = {1}};
    /* An index matches its class, or that less the depth. */
    const struct formula formula = {
        FRL_INT64,
        {as_integers(array_of_output(request, 0)),
         axis < indices.shape.rank ? array_split(indices, axis, 1)
                                   : array_extended(indices, shape->rank),
         array_extended(classes, shape->rank - axis), as_integers(values),
         as_integers(array_advanced(values, 1))},
        .input_count = 4,
        .count = 5,
        {{SCALAR_SUB, 2, FROM_ALPHA, .alpha = one_hot_wraps(call) ? (double)shape->dims[axis] : 0},
         {ELEMENT_EQUAL, FROM_PREVIOUS, 1, .kept_in = 5},
         {ELEMENT_EQUAL, 1, 2},
         {SCALAR_MAX, FROM_PREVIOUS, 5, .kept_in = 5},
         {ELEMENT_WHERE, 4, 3, .condition = 5}},
    };

    return accept_formula(request, &formula);
}

/* Leaves in the register `seen` whether the mask lets a query see a key. */
static void append_sight(struct formula *formula, struct array mask, int seen)
{
    const struct shape *scores = &formula->arrays[0].shape;

    if (mask.shape.rank > 1) {
        /* The axes of the heads, and of the queries if it has none, go after the batch's. */
        while (mask.shape.rank < scores->rank)
            mask = array_split(mask, 1, 1);
        formula_append(formula,
                       (struct element_instruction){ELEMENT_GREATER, formula_take(formula, mask),
                                                    FROM_ALPHA, seen});
        return;
    }
    const bool has_starts = mask.shape.dims[0] == 2 * scores->dims[0];
    const int key = formula_take(formula, array_of_positions(1, scores->dims[3], 0, 1));

    mask.shape.dims[0] = scores->dims[0];
    mask = array_extended(mask, scores->rank);
    formula_append(formula, (struct element_instruction){ELEMENT_LESS, key,
                                                         formula_take(formula, mask), seen});
    if (!has_starts)
        return;
    mask = array_advanced(mask, scores->dims[0] * mask.layout.strides[0]);
    formula_append(formula, (struct element_instruction){ELEMENT_GREATER_OR_EQUAL, key,
                                                         formula_take(formula, mask)});
    formula_append(formula, (struct element_instruction){SCALAR_MIN, FROM_PREVIOUS, seen, seen});
}

frl_status gpu_plan_score_mask(struct step_request *request)
{
    enum {
        FLAG = FORMULA_REGISTERS,
        PADDING = FLAG - 1
    };
    const struct view *inputs = request->call->inputs;
    struct formula formula = {FRL_FLOAT64, {array_of_output(request, 0)}};
    const struct array *output = &formula.arrays[0];
    const struct score_mask_params *params = request->call->params;
    const double lowest = score_mask_lowest(output->stored);
    struct array mask;

    FRL_TRY(array_of_input(request, 3, &mask));
    if (mask.stored) {
        append_sight(&formula, mask, FLAG);
        formula_append(&formula, (struct element_instruction){SCALAR_IDENTITY, FROM_ALPHA});
        formula_append(&formula,
                       (struct element_instruction){ELEMENT_WHERE, FROM_PREVIOUS, FROM_ALPHA,
                                                    PADDING, FLAG, fmax(params->filter, lowest)});
    } else {
        formula_append(&formula, (struct element_instruction){SCALAR_IDENTITY, FROM_ALPHA,
                                                              .kept_in = PADDING});
    }
    if (params->unidirectional && inputs[0].shape.dims[2] > 1) {
        const int ahead = formula_take(&formula, diagonals_of(&output->shape));
        const int64_t past = inputs[2].shape.dims[2] - inputs[1].shape.dims[2];

        formula_append(&formula, (struct element_instruction){ELEMENT_GREATER, ahead, FROM_ALPHA,
                                                              FLAG, .alpha = (double)past});
        formula_append(&formula, (struct element_instruction){ELEMENT_WHERE, FROM_ALPHA, PADDING,
                                                              .condition = FLAG, .alpha = lowest});
    }
    return accept_formula(request, &formula);
}

struct generator {
    const void *calls; /* on the device */
    uint64_t seed;
};

static frl_status plan_random(struct step_request *request)
{
    const struct generator *generator = request->state;
    const struct random_params *params = request->call->params;
    const bool normal =
        node_is(request->node, "RandomNormal") || node_is(request->node, "RandomNormalLike");
    const struct array operands[RANDOM_OPERANDS] = {
        array_of_output(request, 0), array_at(generator->calls, FRL_UINT64, (struct shape){0}),
        array_of_scratch(request, FRL_UINT64, (struct shape){0})};
    const struct random_arguments arguments = {.count = shape_count(&operands[0].shape),
                                               .seed = generator->seed,
                                               .normal = normal,
                                               .first = normal ? params->mean : params->low,
                                               .second = normal ? params->scale : params->high};
    struct launch launch = {KERNEL_random_open, 1,        &arguments,
                            sizeof arguments,   operands, RANDOM_OPERANDS};

    FRL_TRY(add_launch(request, launch));
    launch.kernel = KERNEL_random_draw;
    launch.threads = arguments.count;
    FRL_TRY(add_launch(request, launch));
    return accept_launches(request, "random");
}

frl_status gpu_lower_random(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct random_params *params = node->params;
    struct generator *generator = NULL;
    struct derived_weight *place = NULL;
    FRL_AUTO(tensor) *calls = NULL;
    struct timespec now = {0};
    uint64_t zero = 0;

    FRL_TRY(REGION_NEW(lowering->region, generator, 1));
    FRL_TRY(lowering->add_derived(lowering, &place));
    FRL_TRY(
        upload_as(lowering->backend, &(struct view){FRL_UINT64, {0}, &zero}, FRL_UINT64, &calls));
    generator->calls = derived_weight_fill(place, FRL_MOVE(calls));
    clock_gettime(CLOCK_REALTIME, &now);
    generator->seed = params->seeded ? float_to_bits(params->seed)
                                     : (uint64_t)now.tv_sec << 32 ^ (uint64_t)now.tv_nsec ^
                                           (uintptr_t)generator << 16;
    *out = (struct kernel){plan_random, generator};
    return FRL_OK;
}
