/* Making calls, and running them on a stream's thread. */
#include "compat/acl/operators/invocation.h"
#include "compat/acl/base/types.h"

#include <string.h>

enum {
    FEW_OPERANDS = 16
};

bool slot_next(const char **inputs, struct input_slot *out)
{
    const char *at = *inputs;
    size_t length = 0;

    *out = (struct input_slot){0};
    for (; *at && *at < 'a'; at++) {
        out->is_optional |= *at == '?' || *at == '=';
        out->is_setting |= *at == '=';
        out->keeps_type |= *at == '!';
        out->repeats |= *at == '*';
    }
    while (*at && *at != ' ')
        out->name[length++] = *at++;
    *inputs = out->repeats ? *inputs : at;
    return length > 0;
}

static void invocation_destroy(struct object *object)
{
    struct invocation *call = (struct invocation *)object;

    for (size_t i = 0; i < call->input_count + call->output_count; i++)
        object_drop(call->operands[i].range.block);
    object_drop(call->compiled);
    memory_free(call);
}

/* `shape` has the operand's own sizes, give or take axes of size 1. */
static frl_status import(const struct call_operand *operand, const struct shape *shape,
                         frl_tensor *out)
{
    const struct block *block = operand->range.block;
    int64_t strides[MAX_RANK];
    const frl_import_options options = {
        sizeof options, block && block->device ? block->device->core : (frl_device){0}, strides};

    for (int axis = 0, own = 0; axis < shape->rank; axis++) {
        while (own < operand->type.rank && operand->type.dims[own] == 1)
            own++;
        strides[axis] = shape->dims[axis] == 1 ? 0 : operand->strides[own++];
    }
    return frl_tensor_import(operand->type.dtype, shape->dims, (size_t)shape->rank,
                             operand->range.data, &options, out);
}

static frl_status run(const struct invocation *call, frl_tensor *tensors, size_t *count)
{
    frl_predictor *predictor = &call->job.stream->predictor;
    size_t input_count = 0;

    for (size_t i = 0; i < call->input_count + call->output_count; i++) {
        const struct call_operand *operand = &call->operands[i];
        const bool is_input = i < call->input_count;

        if (!operand->type.dtype)
            continue;
        const struct view view = is_input ? view_of_type(&operand->type)
                                          : call->compiled->results[i - call->input_count];

        FRL_TRY(import(operand, &view.shape, &tensors[*count]));
        ++*count;
        input_count += is_input;
    }
    if (!predictor->id)
        FRL_TRY(frl_predictor_create(call->compiled->model, predictor));
    return predictor_run_model(*predictor, call->compiled->model, tensors, input_count,
                               tensors + input_count, *count - input_count);
}

static aclError execute(struct acl_job *job)
{
    const struct invocation *call = (const struct invocation *)job;
    FRL_BUFFER(frl_tensor) *many = NULL;
    frl_tensor few[FEW_OPERANDS];
    size_t count = 0;

    if (call->input_count + call->output_count > FEW_OPERANDS)
        ACL_TRY_CORE(MEMORY_NEW(many, call->input_count + call->output_count));
    frl_tensor *tensors = many ? many : few;
    const frl_status status = run(call, tensors, &count);

    for (size_t i = 0; i < count; i++)
        frl_tensor_release(tensors[i]);
    if (status != FRL_OK)
        error_prefix("%s", call->op->name);
    return acl_from(status);
}

aclError invocation_create(const struct single_operator *op, size_t input_count,
                           size_t output_count, struct invocation **out)
{
    ACL_CHECK(input_count <= MOST_OPERANDS, ACL_ERROR_OP_INPUT_NOT_MATCH,
              "%s: an operator has from 0 to %d inputs", op->name, MOST_OPERANDS);
    ACL_CHECK(output_count >= 1 && output_count <= (size_t)op->more_outputs + 1,
              ACL_ERROR_OP_OUTPUT_NOT_MATCH, "%s has %d output(s), not %d", op->name,
              op->more_outputs + 1, (int)output_count);
    struct invocation *call =
        memory_zeroed(1, sizeof *call + (input_count + output_count) * sizeof *call->operands);

    ACL_TRY_CORE(call ? FRL_OK : FRL_OUT_OF_MEMORY);
    object_init(&call->job.object, invocation_destroy);
    call->job.execute = execute;
    call->op = op;
    call->input_count = input_count;
    call->output_count = output_count;
    *out = call;
    return ACL_SUCCESS;
}

aclError invocation_copy(const struct invocation *source, struct invocation **out)
{
    ACL_TRY(invocation_create(source->op, source->input_count, source->output_count, out));
    (*out)->compiled = object_retain(source->compiled);
    for (size_t i = 0; i < source->input_count + source->output_count; i++) {
        (*out)->operands[i] = source->operands[i];
        object_retain(source->operands[i].range.block);
    }
    return ACL_SUCCESS;
}

static bool is_plain(aclFormat format)
{
    return (format >= ACL_FORMAT_UNDEFINED && format <= ACL_FORMAT_ND) ||
           format == ACL_FORMAT_HWCN || format == ACL_FORMAT_NDHWC || format == ACL_FORMAT_NCDHW ||
           format == ACL_FORMAT_NC || format == ACL_FORMAT_NCL;
}

aclError operand_describe(struct call_operand *operand, aclDataType type, const int64_t *dims,
                          size_t rank, aclFormat format, aclError code)
{
    struct shape shape;
    int64_t stride = 1;

    ACL_CHECK(acl_dtype_of(type), ACL_ERROR_UNSUPPORTED_DATA_TYPE,
              "the data type %d is not supported", type);
    ACL_CHECK(is_plain(format), ACL_ERROR_FORMAT_NOT_MATCH,
              "the format %d is a chip's own tiling. Use ND, NCHW or NHWC", format);
    if (shape_from_dims(dims, rank, &shape) != FRL_OK)
        return acl_note(code);
    operand->type = (struct operand_type){acl_dtype_of(type), format, false, shape.rank};
    for (int axis = shape.rank; axis-- > 0; stride *= shape.dims[axis]) {
        operand->type.dims[axis] = shape.dims[axis];
        operand->strides[axis] = stride;
    }
    return ACL_SUCCESS;
}

bool result_fits(const struct view *result, const struct operand_type *output)
{
    for (int axis = 0, own = 0;; axis++, own++) {
        while (axis < result->shape.rank && result->shape.dims[axis] == 1)
            axis++;
        while (own < output->rank && output->dims[own] == 1)
            own++;
        if (axis == result->shape.rank || own == output->rank)
            return axis == result->shape.rank && own == output->rank;
        if (result->shape.dims[axis] != output->dims[own])
            return false;
    }
}

aclError invocation_check_outputs(const struct invocation *call)
{
    for (size_t i = 0; i < call->output_count; i++) {
        const struct operand_type *type = &outputs_of(call)[i].type;
        const struct view *result = &call->compiled->results[i];

        if (!type->dtype || result_fits(result, type))
            continue;
        const struct view given = view_of_type(type);

        return ACL_FAIL(ACL_ERROR_OP_OUTPUT_NOT_MATCH,
                        "%s: output %zu is described as %s, and the result is %s", call->op->name,
                        i, shape_format(&given.shape).text, shape_format(&result->shape).text);
    }
    return ACL_SUCCESS;
}
