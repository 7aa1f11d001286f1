/* How the output of a step that moves elements follows its input. */
#include "backend/cpu/movement/layouts.h"

void input_axis_order(const struct step_request *request, size_t index, int *order)
{
    const struct shape *shape = &request->call->inputs[index].shape;
    const struct layout channels_last = layout_channels_last(shape);
    struct layout model = layout_like(shape, &request->inputs[index].layout);
    struct shape pairs = {shape->rank};
    /* That also places the axes of one element, which have no place of their own. */
    const bool is_image =
        cpu_is_channels_last(request, index) && layout_equal(shape, &model, &channels_last);

    for (int axis = 0; axis < shape->rank; axis++) {
        pairs.dims[axis] = 2;
        if (shape->dims[axis] <= 1)
            model.strides[axis] = 0;
    }
    /* With two elements on each axis, a stride is two to the power of its level. */
    model = is_image ? layout_channels_last(&pairs) : layout_like(&pairs, &model);
    for (int axis = 0; axis < shape->rank; axis++)
        order[shape->rank - 1 - __builtin_ctzll((uint64_t)model.strides[axis])] = axis;
}

void follow_input_layout(struct step_request *request, size_t index)
{
    int order[MAX_RANK];

    if (makes_graph_output(request))
        return;
    input_axis_order(request, index, order);
    request->outputs[0].layout = layout_in_order(&request->call->outputs[0].shape, order);
}

frl_status follow_input_storage(struct step_request *request)
{
    FRL_TRY(request->use_input(request, 0, NULL));
    request->outputs[0].stored = request->inputs[0].stored;
    return FRL_OK;
}
