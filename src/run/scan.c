/* Scan: a loop over slices of its inputs. */
#include "run/scan.h"

#include "run/stack.h"
#include "run/tensor_list.h"

/* Finds an axis of `input`, and checks its size against `*length` unless that is still negative. */
static frl_status measure(const struct tensor *input, int64_t axis, int64_t *length)
{
    int place = 0;

    OP_CHECK(tensor_is_dense(input), "%s cannot be scanned", tensor_format(input).text);
    FRL_TRY(shape_axis(axis, input->view.shape.rank, &place));
    OP_CHECK(*length < 0 || input->view.shape.dims[place] == *length,
             "axis %d of %s must have the size %" PRId64 ", as in the inputs before it", place,
             tensor_format(input).text, *length);
    *length = input->view.shape.dims[place];
    return FRL_OK;
}

/* The elements that `layout` picks from `source`, as a plain tensor: in place, if they lie so. */
static frl_status take_selection(struct tensor *source, const struct shape *shape,
                                 struct layout layout, struct tensor **out)
{
    FRL_AUTO(tensor) *selection = NULL;
    struct view view = {source->view.dtype, *shape, source->view.data};

    if (shape_count(shape) > 0)
        view.data = (char *)view.data + layout.offset * (int64_t)frl_dtype_size(view.dtype);
    layout.offset = 0;
    FRL_TRY(tensor_borrow(&view, &layout, &source->object, &selection));
    return tensor_make_plain(selection, NULL, out);
}

static frl_status take_slice(struct tensor *input, struct scan_axis along, int64_t iteration,
                             struct tensor **out)
{
    struct shape shape = input->view.shape;
    struct layout layout = layout_row_major(&shape);
    int axis = 0;

    FRL_TRY(shape_axis(along.axis, shape.rank, &axis));
    layout.offset =
        (along.reversed ? shape.dims[axis] - 1 - iteration : iteration) * layout.strides[axis];
    for (shape.rank--; axis < shape.rank; axis++) {
        shape.dims[axis] = shape.dims[axis + 1];
        layout.strides[axis] = layout.strides[axis + 1];
    }
    return take_selection(input, &shape, layout, out);
}

/* Moves a finished stack's first axis to its place. */
static frl_status arrange(struct tensor **stack, struct scan_axis along)
{
    FRL_AUTO(tensor) *arranged = NULL;
    struct shape shape = (*stack)->view.shape;
    struct layout layout = layout_row_major(&shape);
    int64_t length = shape.dims[0];
    int64_t stride = layout.strides[0];
    int axis = 0;

    FRL_TRY(shape_axis(along.axis, shape.rank, &axis));
    if (axis == 0 && !along.reversed)
        return FRL_OK;
    for (int i = 0; i < axis; i++) {
        shape.dims[i] = shape.dims[i + 1];
        layout.strides[i] = layout.strides[i + 1];
    }
    shape.dims[axis] = length;
    layout.strides[axis] = along.reversed ? -stride : stride;
    layout.offset = along.reversed ? (length - 1) * stride : 0;
    FRL_TRY(take_selection(*stack, &shape, layout, &arranged));
    object_drop(*stack);
    *stack = FRL_MOVE(arranged);
    return FRL_OK;
}

struct scan {
    const struct run *run;
    const struct segment *segment;
    int64_t length;
    struct tensor *const *inputs;
    const struct delivery *deliveries;
    struct region *characters;
    struct tensor **outputs;
};

/* The body takes the states, the slices and the captures. It gives the states, which wait in
 * `outputs` between iterations, and the items to stack. */
static frl_status iterate(const struct scan *scan, int64_t iteration)
{
    TENSOR_LIST(arguments);
    TENSOR_LIST(results);
    const struct control_params *params = scan->segment->first->params;
    const size_t carried = params->carried_count, own = carried + params->scanned_count;

    FRL_TRY(run_check(scan->run));
    FRL_TRY(tensor_list_reserve(&arguments, params->graphs[0]->inputs.count));
    FRL_TRY(tensor_list_reserve(&results, scan->segment->first->output_count));
    for (size_t i = 0; i < carried; i++)
        arguments.items[i] = FRL_MOVE(scan->outputs[i]);
    for (size_t i = carried; i < own; i++)
        FRL_TRY(take_slice(scan->inputs[i], params->scanned[i - carried], iteration,
                           &arguments.items[i]));
    for (size_t i = own; i < arguments.count; i++)
        tensor_list_lend(&arguments, i, scan->inputs[i]);
    FRL_TRY(run_partition(scan->run, scan->segment->subpartitions[0], arguments.items, own,
                          scan->deliveries, results.items));
    for (size_t i = 0; i < carried; i++)
        scan->outputs[i] = FRL_MOVE(results.items[i]);
    FRL_TRY(tensors_make_plain(results.items + carried, results.count - carried));
    for (size_t i = carried; i < results.count; i++)
        FRL_TRY(stack_append(&scan->outputs[i], iteration, scan->length, results.items[i],
                             scan->characters));
    return FRL_OK;
}

static frl_status scan_once(const struct run *run, const struct segment *segment,
                            struct tensor *const *inputs, struct tensor **outputs)
{
    REGION_SCOPE(characters);
    FRL_BUFFER(struct delivery) *deliveries = NULL;
    const struct control_params *params = segment->first->params;
    const size_t carried = params->carried_count;
    int64_t length = -1;

    for (size_t i = 0; i < params->scanned_count; i++)
        FRL_TRY(measure(inputs[carried + i], params->scanned[i].axis, &length), "scan input %zu",
                i);
    FRL_TRY(stack_deliveries(params->graphs[0], carried, &deliveries));
    const struct scan scan = {.run = run,
                              .segment = segment,
                              .length = length,
                              .inputs = inputs,
                              .deliveries = deliveries,
                              .characters = &characters,
                              .outputs = outputs};

    for (size_t i = 0; i < carried; i++)
        outputs[i] = object_retain(inputs[i]);
    for (int64_t iteration = 0; iteration < length; iteration++)
        FRL_TRY(iterate(&scan, iteration));
    for (size_t i = carried; i < segment->first->output_count; i++) {
        FRL_TRY(stack_finish(&outputs[i], length, &params->graphs[0]->output_ports.items[i]));
        FRL_TRY(arrange(&outputs[i], params->stacked[i - carried]), "scan output %zu", i - carried);
    }
    return FRL_OK;
}

static frl_status scan_batch_item(const struct run *run, const struct segment *segment,
                                  int64_t item, struct tensor *const *inputs,
                                  struct region *characters, struct tensor **outputs)
{
    TENSOR_LIST(arguments);
    TENSOR_LIST(results);
    const struct graph *body = segment->subpartitions[0]->graph;
    size_t own_inputs = body->inputs.count - body->capture_count;

    FRL_TRY(run_check(run));
    FRL_TRY(tensor_list_reserve(&arguments, body->inputs.count));
    FRL_TRY(tensor_list_reserve(&results, body->outputs.count));
    for (size_t i = 0; i < own_inputs; i++)
        FRL_TRY(take_slice(inputs[i], (struct scan_axis){0}, item, &arguments.items[i]));
    for (size_t i = own_inputs; i < arguments.count; i++)
        arguments.items[i] = object_retain(inputs[i]);
    FRL_TRY(scan_once(run, segment, arguments.items, results.items));
    FRL_TRY(tensors_make_plain(results.items, results.count));
    for (size_t i = 0; i < results.count; i++)
        FRL_TRY(stack_append(&outputs[i], item, 1, results.items[i], characters));
    return FRL_OK;
}

static frl_status scan_batch(const struct run *run, const struct segment *segment,
                             struct tensor *const *inputs, struct tensor **outputs)
{
    REGION_SCOPE(characters);
    const struct graph *body = segment->subpartitions[0]->graph;
    int64_t batch = -1;

    for (size_t i = 0; i < body->inputs.count - body->capture_count; i++)
        FRL_TRY(measure(inputs[i], 0, &batch), "the batch");
    FRL_CHECK(batch > 0, FRL_UNSUPPORTED, "an empty batch is not supported in opset 8");
    for (int64_t item = 0; item < batch; item++)
        FRL_TRY(scan_batch_item(run, segment, item, inputs, &characters, outputs));
    for (size_t i = 0; i < body->outputs.count; i++)
        FRL_TRY(stack_finish(&outputs[i], batch, &body->output_ports.items[i]));
    return FRL_OK;
}

frl_status run_scan(const struct run *run, const struct segment *segment,
                    struct tensor *const *inputs, struct tensor **outputs)
{
    return segment->first->opset < SCAN_UNBATCHED_SINCE
               ? scan_batch(run, segment, inputs + 1, outputs)
               : scan_once(run, segment, inputs, outputs);
}
