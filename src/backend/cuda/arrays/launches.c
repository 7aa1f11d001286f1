/* Building and running a step's list of launches. */
#include "backend/cuda/arrays/launches.h"

#include <string.h>

_Static_assert((int)GPU_RANK == MAX_RANK && (int)GPU_OPERANDS == WALK_MAX_OPERANDS,
               "the kernels' limits are the core's");

enum {
    MOST_ARGUMENT_BYTES = 4096, /* CUDA's limit */
    SCRATCH_ALIGNMENT = 256
};

_Static_assert(sizeof(struct pieces_arguments) <= MOST_ARGUMENT_BYTES, "the largest arguments fit");

static frl_status use_array(struct step_request *request, size_t index,
                            const struct operand *wanted, struct array *out)
{
    FRL_TRY(request->use_input(request, index, wanted));
    *out = (struct array){request->inputs[index].stored, request->call->inputs[index].shape,
                          request->inputs[index].layout, (struct address){ADDRESS_INPUT, index}};
    return FRL_OK;
}

frl_status array_of_input(struct step_request *request, size_t index, struct array *out)
{
    *out = (struct array){0};
    return op_has_input(request->call, index) ? use_array(request, index, NULL, out) : FRL_OK;
}

frl_status array_of_input_as(struct step_request *request, size_t index, frl_dtype stored,
                             struct array *out)
{
    struct operand dense = {stored, layout_row_major(&request->call->inputs[index].shape), true};

    return use_array(request, index, &dense, out);
}

frl_status array_of_dense_input(struct step_request *request, size_t index, struct array *out)
{
    *out = (struct array){0};
    if (!op_has_input(request->call, index))
        return FRL_OK;
    return array_of_input_as(request, index, request->inputs[index].stored, out);
}

struct array array_of_output(const struct step_request *request, size_t index)
{
    if (index >= request->call->output_count)
        return (struct array){0};
    return (struct array){request->outputs[index].stored, request->call->outputs[index].shape,
                          request->outputs[index].layout, (struct address){ADDRESS_OUTPUT, index}};
}

struct array array_of_output_like(struct step_request *request, const struct array *model)
{
    struct layout order = layout_broadcast(&model->shape, &model->layout, &model->shape);

    request->outputs[0].stored = model->stored;
    request->outputs[0].layout = layout_like(&request->call->outputs[0].shape, &order);
    return array_of_output(request, 0);
}

struct array array_of_scratch(struct step_request *request, frl_dtype stored, struct shape shape)
{
    int64_t start = round_up((int64_t)request->scratch_bytes, SCRATCH_ALIGNMENT);

    request->scratch_bytes = (size_t)start + (size_t)shape_count(&shape) * frl_dtype_size(stored);
    return (struct array){stored, shape, layout_row_major(&shape), {ADDRESS_SCRATCH, 0, start}};
}

struct array array_advanced(struct array array, int64_t elements)
{
    array.layout.offset += elements;
    array.address.offset += elements * (int64_t)frl_dtype_size(array.stored);
    return array;
}

struct array array_split(struct array array, int axis, int64_t outer)
{
    for (int later = array.shape.rank++; later > axis; later--) {
        array.shape.dims[later] = array.shape.dims[later - 1];
        array.layout.strides[later] = array.layout.strides[later - 1];
    }
    array.shape.dims[axis] = outer;
    array.shape.dims[axis + 1] /= outer;
    array.layout.strides[axis] *= array.shape.dims[axis + 1];
    return array;
}

struct array array_extended(struct array array, int rank)
{
    while (array.shape.rank < rank)
        array.shape.dims[array.shape.rank++] = 1;
    return array;
}

struct walk walk_of_arrays(const struct shape *shape, const struct array *arrays, int count)
{
    struct walk walk = walk_start(shape);

    for (int i = 0; i < count; i++) {
        /* One element may come in a shape of any rank. */
        bool is_single = shape_count(&arrays[i].shape) == 1;

        walk_add(&walk, is_single ? &(struct shape){0} : &arrays[i].shape, &arrays[i].layout);
    }
    walk_simplify(&walk);
    return walk;
}

bool walk_is_aligned(const struct walk *walk, int operand, int64_t offset, int width)
{
    bool aligned = walk_step(walk, operand) == 1 && offset % width == 0;

    for (int axis = 0; axis < walk->shape.rank - 1; axis++)
        aligned &= walk->strides[operand][axis] % width == 0;
    return aligned;
}

unsigned whole_packs(const struct walk *walk, const struct array *arrays, int width)
{
    const uint64_t bytes = DTYPE_BIT(FRL_BOOL) | DTYPE_BIT(FRL_INT8) | DTYPE_BIT(FRL_UINT8);
    const uint64_t dtypes = GPU_FLOATS | DTYPE_BIT(FRL_INT32) | bytes;
    unsigned whole = 0;

    for (int i = 0; i < walk->operand_count; i++) {
        if (dtype_in(arrays[i].stored, dtypes) &&
            walk_is_aligned(walk, i, arrays[i].layout.offset, width))
            whole |= 1U << i;
    }
    return whole;
}

struct gpu_nest nest_of(const struct walk *walk, int width)
{
    struct gpu_nest nest = {.count = 1, .rank = walk->shape.rank};

    for (int axis = 0; axis < nest.rank; axis++) {
        int64_t factor = axis == nest.rank - 1 ? width : 1;

        nest.dims[axis] = ceil_div(walk->shape.dims[axis], factor);
        nest.count *= nest.dims[axis];
        for (int operand = 0; operand < walk->operand_count; operand++)
            nest.strides[operand][axis] = walk->strides[operand][axis] * factor;
    }
    return nest;
}

struct listed_launch {
    struct launch launch; /* without its operands */
    struct address addresses[GPU_LAUNCH_OPERANDS];
    struct listed_launch *next;
};

frl_status add_launch(struct step_request *request, struct launch launch)
{
    struct gpu_operands *operands = region_alloc(request->region, 1, launch.argument_bytes);
    struct listed_launch *last = (struct listed_launch *)request->args;
    struct listed_launch *added = NULL;

    if (!operands)
        return FRL_OUT_OF_MEMORY;
    FRL_TRY(REGION_NEW(request->region, added, 1));
    added->launch = launch;
    added->launch.arguments = memcpy(operands, launch.arguments, launch.argument_bytes);
    added->launch.operands = NULL;
    for (int i = 0; i < launch.operand_count; i++) {
        operands->dtypes[i] = launch.operands[i].stored;
        added->addresses[i] = launch.operands[i].address;
    }
    while (last && last->next)
        last = last->next;
    if (last)
        last->next = added;
    else
        request->args = added;
    return FRL_OK;
}

static void *resolve(const struct step_call *call, struct address address)
{
    const void *base = address.base == ADDRESS_INPUT     ? call->inputs[address.index]
                       : address.base == ADDRESS_OUTPUT  ? call->outputs[address.index]
                       : address.base == ADDRESS_SCRATCH ? call->scratch
                                                         : NULL;

    return (void *)((uintptr_t)base + (uintptr_t)address.offset);
}

static frl_status run_launches(const struct step_call *call)
{
    union {
        struct gpu_operands operands;
        char bytes[MOST_ARGUMENT_BYTES];
    } arguments;

    for (const struct listed_launch *each = call->args; each; each = each->next) {
        const struct launch *launch = &each->launch;

        memcpy(&arguments, launch->arguments, launch->argument_bytes);
        for (int i = 0; i < launch->operand_count; i++)
            arguments.operands.data[i] = resolve(call, each->addresses[i]);
        if (launch->describe)
            FRL_TRY(step_prepare_fault(call, launch->describe, &arguments.operands.report));
        FRL_TRY(step_launch(call, launch->kernel, launch->threads, &arguments));
    }
    return FRL_OK;
}

frl_status accept_launches(struct step_request *request, const char *name)
{
    request->name = name;
    request->run = run_launches;
    return FRL_OK;
}
