/* Assigning to a slice of a tensor, and to an item of an array. The place is data, and not part of
 * a plan, so a loop that fills a tensor or an array is planned once and takes linear time. */
#include "ops/index/elements.h"
#include "ops/operators.h"
#include "ops/paddle/operators.h"
#include "tensor/walk.h"

/* After Slice's own inputs. */
enum {
    VALUE = 5
};

/* Axes of the slice that the value lacks, and places where it has one of size 1 more. */
struct slice_params {
    struct int_list dropped, added;
};

static frl_status slice_parse(const struct node *node, struct region *region, void *out)
{
    struct slice_params *params = out;

    FRL_TRY(attribute_ints(node, "dropped", &params->dropped));
    return attribute_ints(node, "added", &params->added);
}

/* Gives the slice the axes that the value is broadcast to. */
static frl_status align(const struct slice_params *params, struct shape *shape,
                        struct layout *layout)
{
    const struct shape whole = *shape;
    const struct layout strides = *layout;
    size_t added = 0, dropped = 0;

    shape->rank = 0;
    for (int axis = 0; axis <= whole.rank; axis++) {
        for (; added < params->added.count &&
               (params->added.items[added] <= axis || axis == whole.rank);
             added++)
            FRL_TRY(shape_append(shape, 1));
        if (axis == whole.rank)
            break;
        if (dropped < params->dropped.count && params->dropped.items[dropped] == axis) {
            OP_CHECK(whole.dims[axis] == 1, "its index along axis %d is out of range", axis);
            dropped++;
            continue;
        }
        FRL_TRY(shape_append(shape, whole.dims[axis]));
        layout->strides[shape->rank - 1] = strides.strides[axis];
    }
    return FRL_OK;
}

static frl_status slice_run(const struct op_call *call)
{
    static const struct int_list no_attributes[3];
    const struct view *output = &call->outputs[0];
    const struct layout whole = layout_row_major(&output->shape);
    struct shape given = call->inputs[VALUE].shape;
    struct view part;
    struct layout place;
    const struct op_call slice = {.params = no_attributes,
                                  .opset = call->opset,
                                  .inputs = call->inputs,
                                  .input_count = VALUE,
                                  .outputs = &part,
                                  .output_count = 1};

    FRL_TRY(op_slice.shape(&slice));
    op_slice.restride(&slice, 0, &whole, &place);
    FRL_TRY(align(call->params, &part.shape, &place));
    while (given.rank > part.shape.rank && given.dims[0] == 1)
        memmove(given.dims, given.dims + 1, (size_t)--given.rank * sizeof *given.dims);
    OP_CHECK(shape_broadcasts_to(&given, &part.shape), "a value of %s does not fit a slice of %s",
             shape_format(&given).text, shape_format(&part.shape).text);
    index_start_update(call);
    if (shape_count(&part.shape) == 0)
        return FRL_OK;
    const struct layout plain = layout_row_major(&given),
                        repeated = layout_broadcast(&given, &plain, &part.shape);
    const struct walk walk = walk_of_copy(&part.shape, &place, &repeated);

    walk_copy(&walk, frl_dtype_size(output->dtype),
              (char *)output->data + place.offset * index_element_size(output),
              call->inputs[VALUE].data, call->pool);
    return FRL_OK;
}

const struct op op_set_slice = {
    PADDLE_OP("SetSlice", VALUE + 1, VALUE + 1, 1),
    .same_type = INPUT_BIT(VALUE),
    .updated_input = INPUT_BIT(0),
    .params_size = sizeof(struct slice_params),
    .parse = slice_parse,
    .shape = op_shape_like_input,
    .run = slice_run,
};

/* The inputs are SequenceInsert's. An empty array takes the type of its first item. */
static frl_status write_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                 struct tensor **outputs)
{
    FRL_AUTO(tensor) *without = NULL;
    const int64_t count = (int64_t)inputs[0]->item_count;
    int64_t position = 0;

    OP_CHECK(inputs[0]->kind == FRL_KIND_SEQUENCE && tensor_is_dense(inputs[1]) &&
                 tensor_is_dense(inputs[2]),
             "%s cannot be written into %s", tensor_format(inputs[1]).text,
             tensor_format(inputs[0]).text);
    FRL_TRY(argument_int(&call->inputs[2], "the position", &position));
    OP_CHECK(position >= 0 && position <= count,
             "position %" PRId64 " would leave a gap in an array of %" PRId64, position, count);
    if (count == 0)
        return op_sequence_construct.evaluate(
            &(struct op_call){.inputs = call->inputs + 1, .input_count = 1}, inputs + 1, outputs);
    if (position < count)
        FRL_TRY(
            op_sequence_erase.evaluate(call, (struct tensor *[]){inputs[0], inputs[2]}, &without));
    return op_sequence_insert.evaluate(
        call, (struct tensor *[]){without ? without : inputs[0], inputs[1], inputs[2]}, outputs);
}

const struct op op_array_write = {
    PADDLE_OP("ArrayWrite", 3, 3, 1),
    .flags = OP_ANY_KIND,
    .evaluate = write_evaluate,
};
