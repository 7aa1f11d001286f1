/* Copies and Concat: the widest accesses that the strides and addresses allow. */
#include "backend/cuda/arrays/copy.h"

#include "backend/cuda/arrays/arrays.h"
#include "ops/index/axis.h"

enum {
    /* A tile that is narrower than this idles more threads than its order gains. */
    NARROWEST_TILE = 8,
    /* Up to this many elements, a piece costs less in a shared launch than tiled in its own. */
    SMALL_PIECE = 16 << 10
};

/* Operand 0 is the destination. */
struct copy {
    struct walk walk;
    frl_dtype dtypes[2];
    int size;           /* of the source's elements */
    int64_t offsets[2]; /* in elements, from an address that is aligned for any access */
};

static bool moves_in_packs(const struct copy *copy, int width)
{
    return walk_length(&copy->walk) % width == 0 &&
           walk_is_aligned(&copy->walk, 0, copy->offsets[0], width) &&
           walk_is_aligned(&copy->walk, 1, copy->offsets[1], width);
}

static struct copy_piece piece_of(const struct copy *copy)
{
    const bool converts = copy->dtypes[0] != copy->dtypes[1];
    int width = GPU_WIDEST_ACCESS / (converts ? (int)frl_dtype_size(copy->dtypes[0]) : copy->size);

    while (width > 1 && (!moves_in_packs(copy, width) || (converts && width < 4)))
        width /= 2;
    const struct gpu_nest nest = nest_of(&copy->walk, width);
    struct copy_piece piece = {nest.count, nest.rank, converts ? width : width * copy->size};

    for (int axis = 0; axis < nest.rank; axis++) {
        piece.dims[axis] = nest.dims[axis];
        for (int operand = 0; operand < 2; operand++)
            piece.strides[operand][axis] = nest.strides[operand][axis] / (converts ? 1 : width);
    }
    return piece;
}

/* The axis along which the source is contiguous, if tiles are worth it; or else -1. */
static int transposed_axis(const struct copy *copy)
{
    const struct walk *walk = &copy->walk;

    if (copy->size > (int)sizeof(uint32_t) || walk_step(walk, 0) != 1 || walk_step(walk, 1) == 1 ||
        walk_length(walk) < NARROWEST_TILE)
        return -1;
    for (int axis = 0; axis < walk->shape.rank - 1; axis++) {
        if (walk->strides[1][axis] == 1 && walk->shape.dims[axis] >= NARROWEST_TILE)
            return axis;
    }
    return -1;
}

static void add_tile_axis(const struct walk *walk, int axis, int64_t extent,
                          struct copy_piece *tiles)
{
    tiles->dims[tiles->rank] = ceil_div(walk->shape.dims[axis], extent);
    tiles->count *= tiles->dims[tiles->rank];
    for (int operand = 0; operand < 2; operand++)
        tiles->strides[operand][tiles->rank] = walk->strides[operand][axis] * extent;
    tiles->rank++;
}

union any_copy_arguments {
    struct gpu_operands operands;
    struct piece_arguments plain;
    struct transpose_arguments tiled;
};

/* Without operands. */
static struct launch launch_of(const struct copy *copy, union any_copy_arguments *arguments)
{
    const struct walk *walk = &copy->walk;
    const int last = walk->shape.rank - 1;
    const int across = transposed_axis(copy);
    struct copy_piece *tiles = &arguments->tiled.tiles;

    if (across < 0) {
        arguments->plain = (struct piece_arguments){.piece = piece_of(copy)};
        return (struct launch){KERNEL_copy, arguments->plain.piece.count, arguments,
                               sizeof arguments->plain};
    }
    arguments->tiled = (struct transpose_arguments){.tiles = {.count = 1, .size = copy->size},
                                                    .rows = walk_length(walk),
                                                    .columns = walk->shape.dims[across],
                                                    .row_stride = walk_step(walk, 1),
                                                    .column_stride = walk->strides[0][across]};
    for (int axis = 0; axis < last; axis++) {
        if (axis != across)
            add_tile_axis(walk, axis, 1, tiles);
    }
    add_tile_axis(walk, last, TILE_ROWS, tiles);
    add_tile_axis(walk, across, TILE_COLUMNS, tiles);
    return (struct launch){KERNEL_transpose, tiles->count * GPU_BLOCK, arguments,
                           sizeof arguments->tiled};
}

struct gpu_walk gpu_walk_from(const struct walk *walk)
{
    struct gpu_walk result = {.count = shape_count(&walk->shape),
                              .rank = walk->shape.rank,
                              .operand_count = walk->operand_count};

    for (int axis = 0; axis < walk->shape.rank; axis++) {
        result.dims[axis] = walk->shape.dims[axis];
        for (int operand = 0; operand < walk->operand_count; operand++)
            result.strides[operand][axis] = walk->strides[operand][axis];
    }
    return result;
}

frl_status gpu_copy(const struct gpu *gpu, CUstream stream, struct copy_arguments arguments)
{
    const struct gpu_walk *given = &arguments.walk;
    const bool converts = given->dtypes[0] != given->dtypes[1];
    struct copy copy = {.walk = {.shape.rank = given->rank, .operand_count = 2}};
    union any_copy_arguments chosen;

    for (int operand = 0; operand < 2; operand++) {
        copy.dtypes[operand] = given->dtypes[operand];
        copy.size = converts ? (int)frl_dtype_size(given->dtypes[operand]) : arguments.size;
        copy.offsets[operand] = (intptr_t)given->data[operand] / copy.size;
        for (int axis = 0; axis < given->rank; axis++) {
            copy.walk.shape.dims[axis] = given->dims[axis];
            copy.walk.strides[operand][axis] = given->strides[operand][axis];
        }
    }
    const struct launch launch = launch_of(&copy, &chosen);

    for (int operand = 0; operand < 2; operand++) {
        chosen.operands.data[operand] = given->data[operand];
        chosen.operands.dtypes[operand] = given->dtypes[operand];
    }
    return gpu_launch(gpu, stream, launch.kernel, launch.threads, &chosen);
}

/* Either side may be the caller's memory, whose alignment only a run knows. */
static frl_status run_copy(const struct step_call *call)
{
    struct copy_arguments arguments = *(const struct copy_arguments *)call->args;

    arguments.walk.data[0] = call->outputs[0];
    arguments.walk.data[1] = call->inputs[0];
    return gpu_copy(call->queue->gpu, call->queue->stream, arguments);
}

frl_status gpu_plan_copy(struct step_request *request)
{
    const struct operand *to = &request->outputs[0], *from = &request->inputs[0];
    struct walk walk = walk_of_copy(&request->call->inputs[0].shape, &to->layout, &from->layout);
    struct copy_arguments arguments = {gpu_walk_from(&walk), (int)frl_dtype_size(to->stored)};

    arguments.walk.dtypes[0] = to->stored;
    arguments.walk.dtypes[1] = from->stored;
    return step_accept(request, "copy", run_copy, &arguments, sizeof arguments);
}

static struct copy copy_between(const struct array *destination, const struct array *source)
{
    return (struct copy){walk_of_copy(&source->shape, &destination->layout, &source->layout),
                         {destination->stored, source->stored},
                         (int)frl_dtype_size(source->stored),
                         {destination->layout.offset, source->layout.offset}};
}

frl_status add_copy(struct step_request *request, struct array destination, struct array source)
{
    const struct copy copy = copy_between(&destination, &source);
    const struct array operands[] = {destination, source};
    union any_copy_arguments arguments;
    struct launch launch = launch_of(&copy, &arguments);

    launch.operands = operands;
    launch.operand_count = 2;
    return add_launch(request, launch);
}

/* Copies into one destination that wait to share a launch. */
struct batch {
    struct pieces_arguments arguments;
    struct array operands[GPU_LAUNCH_OPERANDS];
    int count;
    int64_t blocks;
};

static frl_status flush(struct step_request *request, struct batch *batch)
{
    const struct launch launch = {KERNEL_copy_pieces, batch->blocks * GPU_BLOCK,
                                  &batch->arguments,  sizeof batch->arguments,
                                  batch->operands,    batch->count + 1};

    batch->count = 0;
    batch->blocks = 0;
    return launch.threads ? add_launch(request, launch) : FRL_OK;
}

static frl_status add_piece(struct step_request *request, struct batch *batch, struct array place,
                            struct array source)
{
    const struct copy copy = copy_between(&place, &source);
    struct pieces_arguments *arguments = &batch->arguments;

    if (shape_count(&source.shape) > SMALL_PIECE && transposed_axis(&copy) >= 0)
        return add_copy(request, place, source);
    arguments->pieces[batch->count] = piece_of(&copy);
    batch->blocks += ceil_div(arguments->pieces[batch->count].count, GPU_BLOCK);
    arguments->end_blocks[batch->count] = batch->blocks;
    arguments->byte_offsets[batch->count] = place.address.offset;
    batch->operands[++batch->count] = source;
    return batch->count == GPU_PIECES ? flush(request, batch) : FRL_OK;
}

static bool is_channels_last(const struct shape *shape, const struct layout *layout)
{
    struct layout dense = layout_like(shape, layout);
    struct layout channels_last = layout_channels_last(shape);

    return !layout_is_row_major(shape, &dense) && layout_equal(shape, &dense, &channels_last);
}

/* The output is channels-last if most of its elements come so. */
frl_status gpu_plan_concat(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *shape = &call->outputs[0].shape;
    int64_t channels_last = 0;
    int axis = 0;

    FRL_TRY(shape_axis(((const struct axis_params *)call->params)->axis, shape->rank, &axis));
    for (size_t i = 0; i < call->input_count; i++) {
        if (shape_count(&call->inputs[i].shape) == 0)
            continue;
        FRL_TRY(request->use_input(request, i, NULL));
        if (is_channels_last(&call->inputs[i].shape, &request->inputs[i].layout))
            channels_last += call->inputs[i].shape.dims[axis];
    }
    follow_inputs(request);
    if (2 * channels_last >= shape->dims[axis])
        request->outputs[0].layout = layout_channels_last(shape);
    struct array place = array_of_output(request, 0);
    struct batch batch = {.operands = {place}};

    for (size_t i = 0; i < call->input_count; i++) {
        struct array source;

        if (shape_count(&call->inputs[i].shape) == 0)
            continue;
        FRL_TRY(array_of_input(request, i, &source));
        FRL_TRY(add_piece(request, &batch, place, source));
        place = array_advanced(place, source.shape.dims[axis] * place.layout.strides[axis]);
    }
    FRL_TRY(flush(request, &batch));
    return accept_launches(request, "concat");
}
