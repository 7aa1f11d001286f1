/* aclop's calls: from descriptions, buffers and attributes to an invocation. */
#include <acl/acl_op_compiler.h>
#include <string.h>

#include "compat/acl/base/types.h"
#include "compat/acl/model/dataset.h"
#include "compat/acl/operators/invocation.h"
#include "compat/acl/runtime/tensor_desc.h"

enum {
    MOST_SETTING_VALUES = 2 * MAX_RANK
};

/* The lists of a call. Buffers are NULL where it has none. */
struct lists {
    const char *type;
    int input_count;
    const aclTensorDesc *const *input_descs;
    const aclDataBuffer *const *inputs;
    int output_count;
    const aclTensorDesc *const *output_descs;
    const aclDataBuffer *const *outputs;
    const aclopAttr *attributes;
};

#define CONST_DESCS(list) ((const aclTensorDesc *const *)(list))
#define CONST_BUFFERS(list) ((const aclDataBuffer *const *)(list))

struct kept_operator {
    struct object object;
    struct invocation *pattern;
    struct settings settings;
};

static const struct handle_kind kept_kind = {.name = "operator handle", .tag = TAG_ACL_OPERATOR};

/* An output with an open size gets no axes, and `is_open`. */
static aclError describe(const aclTensorDesc *handle, bool is_input, struct call_operand *out,
                         bool *is_open)
{
    FRL_PINNED(tensor_desc) *desc = NULL;

    ACL_TRY(acl_pin(&tensor_desc_kind, handle, &desc));
    LOCK_SCOPE(desc);
    const bool has_size = acl_product(desc->dims, desc->rank, 1) != SIZE_MAX;

    *is_open |= !has_size;
    if (desc->type == ACL_DT_UNDEFINED)
        return ACL_SUCCESS;
    ACL_TRY(operand_describe(
        out, desc->type, desc->dims, has_size ? desc->rank : 0, desc->stored_format,
        is_input ? ACL_ERROR_OP_INPUT_NOT_MATCH : ACL_ERROR_OP_OUTPUT_NOT_MATCH));
    out->type.format = desc->format;
    ACL_CHECK(desc->stored_format == desc->format || desc->stored_format == ACL_FORMAT_ND ||
                  desc->format == ACL_FORMAT_ND,
              ACL_ERROR_FORMAT_NOT_MATCH,
              "a tensor is stored in the format %d, and its original format is %d",
              desc->stored_format, desc->format);
    out->is_on_host = desc->is_on_host;
    if (!is_input || !desc->constant)
        return ACL_SUCCESS;
    ACL_CHECK(desc->constant->size >= acl_product(out->type.dims, (size_t)out->type.rank,
                                                  frl_dtype_size(out->type.dtype)),
              ACL_ERROR_OP_INPUT_NOT_MATCH,
              "a constant of %zu bytes is smaller than its description", desc->constant->size);
    out->is_constant = true;
    out->range = (struct range){object_retain(desc->constant), desc->constant->data};
    return ACL_SUCCESS;
}

struct openness {
    bool inputs, outputs;
};

static aclError describe_all(const struct lists *lists, struct invocation **call,
                             struct settings *settings, struct openness *open)
{
    const struct single_operator *op = NULL;

    ACL_TRY(aclop_find(lists->type, &op));
    ACL_TRY(invocation_create(op, (size_t)lists->input_count, (size_t)lists->output_count, call));
    ACL_CHECK((lists->input_descs || !lists->input_count) && lists->output_descs,
              ACL_ERROR_INVALID_PARAM, "%s: a list of descriptions is NULL", op->name);
    for (int i = 0; i < lists->input_count; i++)
        ACL_TRY(describe(lists->input_descs[i], true, &(*call)->operands[i], &open->inputs));
    for (int i = 0; i < lists->output_count; i++)
        ACL_TRY(describe(lists->output_descs[i], false, &outputs_of(*call)[i], &open->outputs));
    return settings_from_attributes(lists->attributes, settings);
}

static aclError bind(struct invocation *call, size_t index, const aclDataBuffer *const *buffers)
{
    struct call_operand *operand = &call->operands[index];
    const bool is_input = index < call->input_count;
    const size_t place = is_input ? index : index - call->input_count;
    const size_t needed = acl_product(operand->type.dims, (size_t)operand->type.rank,
                                      frl_dtype_size(operand->type.dtype));
    size_t size = 0;

    if (!operand->type.dtype || operand->is_constant)
        return ACL_SUCCESS;
    ACL_CHECK(buffers, ACL_ERROR_INVALID_PARAM, "%s: a list of buffers is NULL", call->op->name);
    ACL_TRY(acl_buffer_range(buffers[place], &operand->range, &size));
    ACL_CHECK(needed <= size,
              is_input ? ACL_ERROR_OP_INPUT_NOT_MATCH : ACL_ERROR_OP_OUTPUT_NOT_MATCH,
              "%s: %s %zu needs %zu bytes, and its buffer has %zu", call->op->name,
              is_input ? "input" : "output", place, needed, size);
    return ACL_SUCCESS;
}

static aclError do_nothing(struct acl_job *job)
{
    return ACL_SUCCESS;
}

/* Memory of the device may be waiting for a queued job to fill it. */
static aclError read_setting(struct call_operand *operand, const char *name,
                             struct acl_stream *stream, struct settings *settings)
{
    SCOPED_TENSOR source = {0};
    SCOPED_TENSOR copy = {0};
    const int64_t count = (int64_t)acl_product(operand->type.dims, (size_t)operand->type.rank, 1);
    const frl_dtype dtype = operand->type.dtype;
    int64_t values[MOST_SETTING_VALUES];
    int32_t narrow[MOST_SETTING_VALUES];

    ACL_CHECK((dtype == FRL_INT32 || dtype == FRL_INT64) && count <= MOST_SETTING_VALUES,
              ACL_ERROR_OP_INPUT_NOT_MATCH,
              "the input \"%s\" must be at most %d numbers, of int32 or int64", name,
              MOST_SETTING_VALUES);
    if (stream && !operand->is_constant && !operand->is_on_host && operand->range.block &&
        !operand->range.block->is_host)
        ACL_TRY(acl_run_after_queued(stream, &(struct acl_job){.execute = do_nothing}));
    ACL_TRY(acl_view_range(operand->range, dtype, &count, 1, &source));
    ACL_TRY_CORE(
        frl_tensor_wrap(dtype, &count, 1, dtype == FRL_INT32 ? (void *)narrow : values, &copy));
    ACL_TRY_CORE(frl_tensor_copy(source, copy));
    for (int64_t i = 0; dtype == FRL_INT32 && i < count; i++)
        values[i] = narrow[i];
    operand->type = (struct operand_type){0};
    return settings_put_ints(settings, name, values, (size_t)count);
}

/* Turns the inputs that stand for settings into those. Sets `*lacks` if one has no value yet. */
static aclError read_settings(struct invocation *call, struct acl_stream *stream,
                              struct settings *settings, bool *lacks)
{
    const char *inputs = strchr(call->op->inputs, '=') ? call->op->inputs : "";
    struct input_slot slot;

    for (size_t i = 0; i < call->input_count && slot_next(&inputs, &slot); i++) {
        struct call_operand *operand = &call->operands[i];

        if (!slot.is_setting || !operand->type.dtype)
            continue;
        if (lacks && !operand->range.data)
            *lacks = true;
        else
            ACL_TRY(read_setting(operand, slot.name, stream, settings));
    }
    return ACL_SUCCESS;
}

static aclError give_result(const struct invocation *call, size_t index, const aclTensorDesc *desc)
{
    const struct view *result = &call->compiled->results[index];
    struct call_operand *output = &outputs_of(call)[index];

    ACL_TRY(operand_describe(output, acl_type_of(result->dtype), result->shape.dims,
                             (size_t)result->shape.rank, output->type.format,
                             ACL_ERROR_OP_OUTPUT_NOT_MATCH));
    return aclSetTensorOriginShape((aclTensorDesc *)desc, result->shape.rank, result->shape.dims);
}

/* `adjustable` are the outputs' descriptions, if they are to get the true shapes. */
static aclError finish(struct invocation *call, const struct lists *lists,
                       struct settings *settings, const aclTensorDesc *const *adjustable,
                       aclrtStream handle)
{
    FRL_AUTO(acl_stream) *stream = NULL;

    ACL_TRY(acl_stream_retain(handle, &stream));
    for (size_t i = 0; i < call->input_count; i++)
        ACL_TRY(bind(call, i, lists->inputs));
    ACL_TRY(read_settings(call, stream, settings, NULL));
    ACL_TRY(invocation_match(call, settings, stream->device));
    for (size_t i = 0; i < call->output_count; i++) {
        const struct operand_type *type = &outputs_of(call)[i].type;

        if (adjustable && type->dtype && !result_fits(&call->compiled->results[i], type))
            ACL_TRY(give_result(call, i, adjustable[i]));
        ACL_TRY(bind(call, call->input_count + i, lists->outputs));
    }
    ACL_TRY(invocation_check_outputs(call));
    return acl_submit(stream, &call->job);
}

static aclError execute(struct lists lists, bool may_adjust, aclrtStream stream)
{
    FRL_AUTO(invocation) *call = NULL;
    struct openness open = {0};
    struct settings settings;

    ACL_TRY(describe_all(&lists, &call, &settings, &open));
    ACL_CHECK(!open.inputs && (!open.outputs || may_adjust), ACL_ERROR_OP_UNSUPPORTED_DYNAMIC,
              "%s: a description has an open size. A run needs the real ones", call->op->name);
    const bool adjusts = may_adjust && (open.outputs || strchr(call->op->inputs, '='));

    return finish(call, &lists, &settings, adjusts ? lists.output_descs : NULL, stream);
}

aclError aclop_launch(struct invocation *call, const struct settings *settings, aclrtStream stream)
{
    FRL_AUTO(acl_stream) *own = NULL;

    ACL_TRY(acl_stream_retain(stream, &own));
    ACL_TRY(invocation_match(call, settings, own->device));
    ACL_TRY(invocation_check_outputs(call));
    return acl_submit(own, &call->job);
}

aclError aclopExecute(const char *opType, int numInputs, const aclTensorDesc *const inputDesc[],
                      const aclDataBuffer *const inputs[], int numOutputs,
                      const aclTensorDesc *const outputDesc[], aclDataBuffer *const outputs[],
                      const aclopAttr *attr, aclrtStream stream)
{
    return execute((struct lists){.type = opType,
                                  .input_count = numInputs,
                                  .input_descs = inputDesc,
                                  .inputs = inputs,
                                  .output_count = numOutputs,
                                  .output_descs = outputDesc,
                                  .outputs = CONST_BUFFERS(outputs),
                                  .attributes = attr},
                   false, stream);
}

aclError aclopExecuteV2(const char *opType, int numInputs, aclTensorDesc *inputDesc[],
                        aclDataBuffer *inputs[], int numOutputs, aclTensorDesc *outputDesc[],
                        aclDataBuffer *outputs[], aclopAttr *attr, aclrtStream stream)
{
    return execute((struct lists){.type = opType,
                                  .input_count = numInputs,
                                  .input_descs = CONST_DESCS(inputDesc),
                                  .inputs = CONST_BUFFERS(inputs),
                                  .output_count = numOutputs,
                                  .output_descs = CONST_DESCS(outputDesc),
                                  .outputs = CONST_BUFFERS(outputs),
                                  .attributes = attr},
                   true, stream);
}

aclError aclopCompileAndExecute(const char *opType, int numInputs,
                                const aclTensorDesc *const inputDesc[],
                                const aclDataBuffer *const inputs[], int numOutputs,
                                const aclTensorDesc *const outputDesc[],
                                aclDataBuffer *const outputs[], const aclopAttr *attr,
                                aclopEngineType engineType, aclopCompileType compileFlag,
                                const char *opPath, aclrtStream stream)
{
    return aclopExecute(opType, numInputs, inputDesc, inputs, numOutputs, outputDesc, outputs, attr,
                        stream);
}

aclError aclopCompileAndExecuteV2(const char *opType, int numInputs, aclTensorDesc *inputDesc[],
                                  aclDataBuffer *inputs[], int numOutputs,
                                  aclTensorDesc *outputDesc[], aclDataBuffer *outputs[],
                                  aclopAttr *attr, aclopEngineType engineType,
                                  aclopCompileType compileFlag, const char *opPath,
                                  aclrtStream stream)
{
    return aclopExecuteV2(opType, numInputs, inputDesc, inputs, numOutputs, outputDesc, outputs,
                          attr, stream);
}

aclError aclopCast(const aclTensorDesc *srcDesc, const aclDataBuffer *srcBuffer,
                   const aclTensorDesc *dstDesc, aclDataBuffer *dstBuffer, uint8_t truncate,
                   aclrtStream stream)
{
    return aclopExecute("Cast", 1, &srcDesc, &srcBuffer, 1, &dstDesc, &dstBuffer, NULL, stream);
}

/* Programs compile, and ask for shapes, before they have a device too. */
static aclError match_anywhere(struct invocation *call, const struct settings *settings)
{
    FRL_AUTO(context) *context = NULL;
    FRL_AUTO(acl_device) *device = NULL;

    ACL_TRY(acl_has_context() ? acl_current_context(&context) : acl_device_create(0, &device));
    return invocation_match(call, settings, context ? context->device : device);
}

/* Finds what is wrong with a call now, unless that takes values which only a run has. */
static aclError try_ahead(const struct invocation *pattern, const struct settings *given)
{
    FRL_AUTO(invocation) *call = NULL;
    struct settings settings;
    bool lacks_values = false;

    ACL_TRY(invocation_copy(pattern, &call));
    settings_copy(given, &settings);
    ACL_TRY(read_settings(call, NULL, &settings, &lacks_values));
    if (lacks_values)
        return ACL_SUCCESS;
    ACL_TRY(match_anywhere(call, &settings));
    return invocation_check_outputs(call);
}

aclError aclopCompile(const char *opType, int numInputs, const aclTensorDesc *const inputDesc[],
                      int numOutputs, const aclTensorDesc *const outputDesc[],
                      const aclopAttr *attr, aclopEngineType engineType,
                      aclopCompileType compileFlag, const char *opPath)
{
    FRL_AUTO(invocation) *call = NULL;
    struct openness open = {0};
    struct settings settings;

    ACL_TRY(describe_all(
        &(struct lists){opType, numInputs, inputDesc, NULL, numOutputs, outputDesc, NULL, attr},
        &call, &settings, &open));
    return open.inputs || open.outputs ? ACL_SUCCESS : try_ahead(call, &settings);
}

static void kept_destroy(struct object *object)
{
    object_drop(((struct kept_operator *)object)->pattern);
    memory_free(object);
}

aclError aclop_keep(struct invocation *call, const struct settings *settings, aclopHandle **out)
{
    FRL_AUTO(kept_operator) *kept = NULL;
    uint64_t id = 0;

    ACL_CHECK(out, ACL_ERROR_INVALID_PARAM, "`handle` is NULL");
    ACL_TRY(try_ahead(call, settings));
    ACL_TRY_CORE(MEMORY_NEW(kept, 1));
    object_init(&kept->object, kept_destroy);
    kept->pattern = object_retain(call);
    settings_copy(settings, &kept->settings);
    ACL_TRY_CORE(handle_create(&kept_kind, kept, &id));
    *out = pointer_of(id);
    return ACL_SUCCESS;
}

aclError aclopCreateHandle(const char *opType, int numInputs,
                           const aclTensorDesc *const inputDesc[], int numOutputs,
                           const aclTensorDesc *const outputDesc[], const aclopAttr *attr,
                           aclopHandle **handle)
{
    FRL_AUTO(invocation) *call = NULL;
    struct openness open = {0};
    struct settings settings;

    ACL_TRY(describe_all(
        &(struct lists){opType, numInputs, inputDesc, NULL, numOutputs, outputDesc, NULL, attr},
        &call, &settings, &open));
    ACL_CHECK(!open.inputs && !open.outputs, ACL_ERROR_OP_UNSUPPORTED_DYNAMIC,
              "%s: a handle is for fixed shapes", call->op->name);
    return aclop_keep(call, &settings, handle);
}

aclError aclopCreateHandleForCast(aclTensorDesc *srcDesc, aclTensorDesc *dstDesc, uint8_t truncate,
                                  aclopHandle **handle)
{
    return aclopCreateHandle("Cast", 1, CONST_DESCS(&srcDesc), 1, CONST_DESCS(&dstDesc), NULL,
                             handle);
}

void aclopDestroyHandle(aclopHandle *handle)
{
    acl_from(handle_release(&kept_kind, id_of(handle)));
}

aclError aclopExecWithHandle(aclopHandle *handle, int numInputs,
                             const aclDataBuffer *const inputs[], int numOutputs,
                             aclDataBuffer *const outputs[], aclrtStream stream)
{
    FRL_AUTO(kept_operator) *kept = NULL;
    FRL_AUTO(invocation) *call = NULL;
    struct settings settings;

    ACL_TRY(acl_retain(&kept_kind, handle, &kept));
    ACL_TRY(invocation_copy(kept->pattern, &call));
    ACL_CHECK((size_t)numInputs == call->input_count, ACL_ERROR_OP_INPUT_NOT_MATCH,
              "%s: the handle is for %zu input(s), not %d", call->op->name, call->input_count,
              numInputs);
    ACL_CHECK((size_t)numOutputs == call->output_count, ACL_ERROR_OP_OUTPUT_NOT_MATCH,
              "%s: the handle is for %zu output(s), not %d", call->op->name, call->output_count,
              numOutputs);
    settings_copy(&kept->settings, &settings);
    return finish(call, &(struct lists){.inputs = inputs, .outputs = CONST_BUFFERS(outputs)},
                  &settings, NULL, stream);
}

static aclError write_unknown_shapes(const struct invocation *call, aclTensorDesc *const *descs)
{
    const int64_t unknown_rank = -2;

    for (size_t i = 0; i < call->output_count; i++)
        ACL_TRY(aclSetTensorOriginShape(descs[i], 1, &unknown_rank));
    return ACL_SUCCESS;
}

aclError aclopInferShape(const char *opType, int numInputs, aclTensorDesc *inputDesc[],
                         aclDataBuffer *inputs[], int numOutputs, aclTensorDesc *outputDesc[],
                         aclopAttr *attr)
{
    FRL_AUTO(invocation) *call = NULL;
    struct openness open = {0};
    struct settings settings;
    bool lacks_values = false;

    ACL_TRY(describe_all(&(struct lists){opType, numInputs, CONST_DESCS(inputDesc), NULL,
                                         numOutputs, CONST_DESCS(outputDesc), NULL, attr},
                         &call, &settings, &open));
    for (size_t i = 0; inputs && !open.inputs && i < call->input_count; i++) {
        if (inputs[i] && aclGetDataBufferAddr(inputs[i]))
            ACL_TRY(bind(call, i, CONST_BUFFERS(inputs)));
    }
    ACL_TRY(read_settings(call, NULL, &settings, &lacks_values));
    if (open.inputs || lacks_values)
        return write_unknown_shapes(call, outputDesc);
    for (size_t i = 0; i < call->output_count; i++) {
        struct operand_type *type = &outputs_of(call)[i].type;

        type->dtype = type->dtype ? type->dtype : ANY_DTYPE;
    }
    ACL_TRY(match_anywhere(call, &settings));
    for (size_t i = 0; i < call->output_count; i++) {
        ACL_TRY(give_result(call, i, outputDesc[i]));
        ACL_TRY(
            acl_tensor_desc_set_type(outputDesc[i], acl_type_of(call->compiled->results[i].dtype)));
    }
    return ACL_SUCCESS;
}
