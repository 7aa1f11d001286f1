/* The operators that are copies: DepthToSpace, SpaceToDepth, SplitBias and Dropout. */
#include "ops/index/rearrange.h"

#include "backend/cuda/arrays/arrays.h"
#include "backend/cuda/arrays/copy.h"
#include "ops/arguments.h"

/* Both sides are seen as [batch, channel, row, row of the block, column, column of the block]. */
static struct array deep_side(struct array deep, const struct block_params *block)
{
    const int64_t *dims = deep.shape.dims, *strides = deep.layout.strides;
    const int64_t area = block->side * block->side;
    const int64_t step = strides[1] * (block->channels_first ? 1 : dims[1] / area);

    return (struct array){
        deep.stored,
        {6, {dims[0], dims[1] / area, dims[2], block->side, dims[3], block->side}},
        {deep.layout.offset,
         {strides[0], strides[1] * (block->channels_first ? area : 1), strides[2],
          step * block->side, strides[3], step}},
        deep.address};
}

static struct array wide_side(struct array wide, int64_t side)
{
    wide = array_split(wide, 3, wide.shape.dims[3] / side);
    return array_split(wide, 2, wide.shape.dims[2] / side);
}

frl_status gpu_plan_blocks(struct step_request *request)
{
    const struct block_params *block = request->call->params;
    struct array input;

    FRL_TRY(array_of_input(request, 0, &input));
    const struct array output = array_of_output_like(request, &input);

    if (block->to_space)
        FRL_TRY(add_copy(request, wide_side(output, block->side), deep_side(input, block)));
    else
        FRL_TRY(add_copy(request, deep_side(output, block), wide_side(input, block->side)));
    return accept_launches(request, "rearrange");
}

frl_status gpu_plan_split_bias(struct step_request *request)
{
    struct array bias;

    FRL_TRY(array_of_input(request, 0, &bias));
    for (size_t i = 0; i < request->call->output_count; i++) {
        const struct shape *part = &request->call->inputs[i + 1].shape;
        const struct array output = array_of_output(request, i);
        const bool is_split = part->rank == 4;

        bias.shape = output.shape;
        FRL_TRY(is_split ? add_fill(request, output, NULL) : add_copy(request, output, bias));
        bias = array_advanced(bias, bias.layout.strides[0] *
                                        (is_split ? part->dims[1] * part->dims[3] : part->dims[2]));
    }
    return accept_launches(request, "rearrange");
}

/* It must be known by now that it does not train. */
frl_status gpu_plan_dropout(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct array mask = array_of_output(request, 1);
    int64_t training = 0;
    struct array input;
    double one = 0;

    for (size_t i = 1; i < call->input_count; i++) {
        if (op_has_input(call, i) && shape_count(&call->inputs[i].shape) != 1)
            return FRL_OK;
    }
    if (op_has_input(call, 2) && !call->inputs[2].data)
        return FRL_OK;
    FRL_TRY(argument_int(&call->inputs[2], "training_mode", &training));
    if (training)
        return FRL_OK;
    FRL_TRY(array_of_input(request, 0, &input));
    FRL_TRY(add_copy(request, array_of_output_like(request, &input), input));
    if (mask.stored) {
        element_set(mask.stored, &one, 0, 1);
        FRL_TRY(add_fill(request, mask, &one));
    }
    return accept_launches(request, "rearrange");
}
