/* Concat, Tile, DepthToSpace and SpaceToDepth, as copies from inputs in any layout. */
#include "ops/index/rearrange.h"

#include "backend/cpu/movement/layouts.h"
#include "backend/cpu/movement/parts.h"
#include "backend/cpu/movement/plans.h"
#include "ops/index/axis.h"

static int64_t input_count(const struct step_request *request, size_t index)
{
    return shape_count(&request->call->inputs[index].shape);
}

/* The output is stored like the largest input, and lies like it unless another is channels-last. */
static frl_status use_joined_inputs(struct step_request *request)
{
    const struct op_call *call = request->call;
    size_t largest = 0;
    bool channels_last = false;

    for (size_t i = 0; i < call->input_count; i++) {
        if (input_count(request, i) == 0)
            continue;
        FRL_TRY(request->use_input(request, i, NULL));
        channels_last |= cpu_is_channels_last(request, i);
        largest = input_count(request, i) > input_count(request, largest) ? i : largest;
    }
    const frl_dtype stored = request->outputs[0].stored = request->inputs[largest].stored;

    if (channels_last && !makes_graph_output(request))
        request->outputs[0].layout = layout_channels_last(&call->outputs[0].shape);
    else
        follow_input_layout(request, largest);
    for (size_t i = 0; i < call->input_count; i++) {
        const struct operand *own = &request->inputs[i];

        if (own->stored != stored && input_count(request, i) > 0)
            FRL_TRY(request->use_input(
                request, i,
                &(struct operand){stored, layout_like(&call->inputs[i].shape, &own->layout)}));
    }
    return FRL_OK;
}

frl_status cpu_plan_concat(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct layout *joined = &request->outputs[0].layout;
    struct parts parts;
    int64_t position = 0;
    int axis = 0;

    FRL_TRY(shape_axis(((const struct axis_params *)call->params)->axis,
                       call->outputs[0].shape.rank, &axis));
    FRL_TRY(use_joined_inputs(request));
    FRL_TRY(parts_start(request, call->input_count, &parts));
    for (size_t i = 0; i < call->input_count; i++) {
        const struct shape *shape = &call->inputs[i].shape;
        const struct walk walk = walk_of_copy(shape, joined, &request->inputs[i].layout);
        struct part *part = parts_add(&parts, &walk);

        part->input = i;
        part->to = position * joined->strides[axis];
        position += shape->dims[axis];
    }
    if (axis == 1)
        FRL_TRY(parts_offer_bands(request, &parts));
    return parts_accept(request, "concat", &parts);
}

/* False if the walk has no room. */
static bool add_axis(struct walk *walk, int64_t count, int64_t to, int64_t from)
{
    if (count == 1)
        return true;
    if (walk->shape.rank == MAX_RANK)
        return false;
    walk->strides[0][walk->shape.rank] = to;
    walk->strides[1][walk->shape.rank] = from;
    walk->shape.dims[walk->shape.rank++] = count;
    return true;
}

frl_status cpu_plan_tile(struct step_request *request)
{
    const struct shape *input = &request->call->inputs[0].shape;
    struct walk walk = {.operand_count = 2};

    FRL_TRY(follow_input_storage(request));
    follow_input_layout(request, 0);
    for (int axis = 0; axis < input->rank; axis++) {
        const int64_t size = input->dims[axis], stride = request->outputs[0].layout.strides[axis];

        if (!add_axis(&walk, request->call->outputs[0].shape.dims[axis] / size, size * stride, 0) ||
            !add_axis(&walk, size, stride, request->inputs[0].layout.strides[axis]))
            return FRL_OK;
    }
    walk_simplify(&walk);
    return parts_accept_walk(request, "tile", &walk);
}

frl_status cpu_plan_blocks(struct step_request *request)
{
    FRL_TRY(follow_input_storage(request));
    follow_input_layout(request, 0);
    const struct walk walk =
        block_walk(request->call, &request->outputs[0].layout, &request->inputs[0].layout);

    return parts_accept_walk(request, "blocks", &walk);
}
