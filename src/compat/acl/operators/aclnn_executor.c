/* Executors: an invocation that has been matched, and waits for its stream. */
#include <string.h>

#include "compat/acl/operators/aclnn.h"

struct executor {
    struct object object;
    _Atomic bool is_repeatable;
    struct mutex mutex;
    struct invocation *call;
};

static const struct handle_kind executor_kind = {.name = "executor", .tag = TAG_ACL_EXECUTOR};

static void executor_destroy(struct object *object)
{
    object_drop(((struct executor *)object)->call);
    memory_free(object);
}

static aclError create_call(const struct single_operator *op, const struct parameter *parameters,
                            size_t count, struct invocation **out)
{
    size_t inputs = 0, outputs = 0;

    for (const struct parameter *each = parameters; each < parameters + count; each++) {
        FRL_PINNED(argument) *list = NULL;
        const bool has_handle =
            each->role <= ROLE_FACTOR || each->role == ROLE_OUTPUT || each->role == ROLE_INTS;

        ACL_CHECK(each->handle || each->may_be_null || !has_handle, ACLNN_ERR_PARAM_NULLPTR,
                  "%s: `%s` is NULL", op->name, each->name);
        if (each->role == ROLE_INPUT_LIST)
            ACL_TRY(argument_pin(each->handle, KIND_TENSOR_LIST, &list));
        inputs += list ? list->count : each->role < ROLE_OUTPUT;
        outputs += each->role == ROLE_OUTPUT;
    }
    return invocation_create(op, inputs, outputs, out);
}

static bool is_one(const struct call_operand *scalar)
{
    const void *data = scalar->range.data;

    switch (scalar->type.dtype) {
    case FRL_FLOAT32:
        return *(const float *)data == 1;
    case FRL_FLOAT64:
        return *(const double *)data == 1;
    case FRL_FLOAT16:
        return float16_to_float(*(const uint16_t *)data) == 1;
    case FRL_INT32:
        return *(const int32_t *)data == 1;
    default:
        return scalar->type.dtype == FRL_INT64 && *(const int64_t *)data == 1;
    }
}

/* Moves `*next` past the operands that it fills. */
static aclError take_operand(const struct parameter *parameter, struct call_operand **next)
{
    FRL_PINNED(argument) *list = NULL;

    if (parameter->role == ROLE_INPUT_LIST) {
        ACL_TRY(argument_pin(parameter->handle, KIND_TENSOR_LIST, &list));
        for (size_t i = 0; i < list->count; i++)
            ACL_TRY(
                argument_to_operand(pointer_of((uint64_t)list->items[i]), KIND_TENSOR, (*next)++));
        return ACL_SUCCESS;
    }
    struct call_operand *operand = (*next)++;
    const bool is_factor = parameter->role == ROLE_FACTOR;

    if (parameter->role == ROLE_REAL_FACTOR && parameter->real != 1)
        return scalar_to_operand(&parameter->real, ACL_DOUBLE, operand);
    if (!parameter->handle)
        return ACL_SUCCESS;
    ACL_TRY(argument_to_operand(
        parameter->handle, is_factor || parameter->role == ROLE_SCALAR ? KIND_SCALAR : KIND_TENSOR,
        operand));
    if (is_factor && is_one(operand)) {
        object_drop(operand->range.block);
        *operand = (struct call_operand){0};
    }
    return ACL_SUCCESS;
}

static aclError take_setting(const struct parameter *parameter, struct settings *settings)
{
    FRL_PINNED(argument) *array = NULL;

    if (parameter->role == ROLE_INT)
        return settings_put_ints(settings, parameter->name, &parameter->integer, 1);
    if (parameter->role == ROLE_REAL)
        return settings_put_real(settings, parameter->name, parameter->real);
    if (parameter->handle)
        ACL_TRY(argument_pin(parameter->handle, KIND_INT_ARRAY, &array));
    return settings_put_ints(settings, parameter->name, array ? array->items : NULL,
                             array ? array->count : 0);
}

static aclError prepare(const struct single_operator *op, const struct parameter *parameters,
                        size_t count, aclOpExecutor **out)
{
    FRL_AUTO(context) *context = NULL;
    FRL_AUTO(executor) *executor = NULL;
    struct settings settings;
    uint64_t id = 0;

    ACL_TRY_CORE(MEMORY_NEW(executor, 1));
    object_init(&executor->object, executor_destroy);
    ACL_TRY(create_call(op, parameters, count, &executor->call));
    struct call_operand *input = executor->call->operands, *output = outputs_of(executor->call);

    settings.length = 0;
    for (const struct parameter *each = parameters; each < parameters + count; each++)
        ACL_TRY(each->role > ROLE_OUTPUT
                    ? take_setting(each, &settings)
                    : take_operand(each, each->role == ROLE_OUTPUT ? &output : &input));
    ACL_TRY(acl_current_context(&context));
    ACL_TRY(invocation_match(executor->call, &settings, context->device));
    ACL_TRY(invocation_check_outputs(executor->call));
    ACL_TRY_CORE(handle_create(&executor_kind, executor, &id));
    *out = pointer_of(id);
    return ACL_SUCCESS;
}

aclnnStatus aclnn_prepare(const struct single_operator *op, const struct parameter *parameters,
                          size_t count, uint64_t *workspace_size, aclOpExecutor **executor)
{
    ACL_CHECK(workspace_size && executor, ACLNN_ERR_PARAM_NULLPTR,
              "%s: `workspaceSize` or `executor` is NULL", op->name);
    *workspace_size = 0;
    return aclnn_status_of(prepare(op, parameters, count, executor));
}

static aclError retain(const aclOpExecutor *executor, struct executor **out)
{
    ACL_CHECK(executor, ACLNN_ERR_PARAM_NULLPTR, "the executor is NULL");
    ACL_CHECK(handle_retain(&executor_kind, id_of(executor), out) == FRL_OK,
              ACL_ERROR_INVALID_PARAM,
              "the executor has been destroyed, or consumed by its run. "
              "aclSetAclOpExecutorRepeatable keeps one");
    return ACL_SUCCESS;
}

/* What is queued is a copy, or else the call itself, which the executor then no longer has. */
static aclError take_call(struct executor *executor, struct invocation **out)
{
    MUTEX_SCOPE(&executor->mutex);

    ACL_CHECK(executor->call, ACL_ERROR_INVALID_PARAM, "the executor has been consumed by its run");
    if (executor->is_repeatable)
        return invocation_copy(executor->call, out);
    *out = FRL_MOVE(executor->call);
    handle_release(&executor_kind, handle_id(executor));
    return ACL_SUCCESS;
}

static aclError launch(aclOpExecutor *executor, aclrtStream handle)
{
    FRL_AUTO(executor) *own = NULL;
    FRL_AUTO(invocation) *call = NULL;
    FRL_AUTO(acl_stream) *stream = NULL;

    ACL_TRY(retain(executor, &own));
    ACL_TRY(take_call(own, &call));
    for (size_t i = 0; i < call->input_count + call->output_count; i++) {
        const struct view view = view_of_type(&call->operands[i].type);

        ACL_CHECK(!call->operands[i].source || call->operands[i].range.data || !view_bytes(&view),
                  ACLNN_ERR_PARAM_NULLPTR, "%s: a tensor's address is NULL", call->op->name);
    }
    ACL_TRY(acl_stream_retain(handle, &stream));
    return acl_submit(stream, &call->job);
}

aclnnStatus aclnn_launch(aclOpExecutor *executor, aclrtStream stream)
{
    return aclnn_status_of(launch(executor, stream));
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor)
{
    FRL_AUTO(executor) *own = NULL;

    ACL_TRY(aclnn_status_of(retain(executor, &own)));
    own->is_repeatable = true;
    return ACLNN_SUCCESS;
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor)
{
    return executor ? aclnn_status_of(acl_release(&executor_kind, executor)) : ACLNN_SUCCESS;
}

/* The operand of that number among those that came from tensors. */
static const struct call_operand *tensor_at(const struct call_operand *first,
                                            const struct call_operand *end, size_t index)
{
    for (; first < end; first++) {
        if (first->source && index-- == 0)
            return first;
    }
    return NULL;
}

/* A tensor that the call has is known by itself, and by its number if the call has it twice. */
static const struct call_operand *choose(const struct invocation *call,
                                         const struct call_operand *numbered, uint64_t source)
{
    if (numbered && numbered->source == source)
        return numbered;
    for (size_t i = 0; source && i < call->input_count + call->output_count; i++) {
        if (call->operands[i].source == source)
            return &call->operands[i];
    }
    return numbered;
}

/* An operator in place has the tensor as an input and as an output, and both move. */
static aclError move(aclOpExecutor *executor, bool among_inputs, bool among_outputs, size_t index,
                     aclTensor *tensor, void *address)
{
    FRL_AUTO(executor) *own = NULL;
    FRL_AUTO(invocation) *call = NULL;
    struct call_operand moved = {0};

    ACL_TRY(retain(executor, &own));
    MUTEX_SCOPE(&own->mutex);

    ACL_CHECK(own->call, ACL_ERROR_INVALID_PARAM, "the executor has been consumed by its run");
    /* A copy is changed and then put in its place, so that a fork never sees half of that. */
    ACL_TRY(invocation_copy(own->call, &call));
    struct call_operand *outputs = outputs_of(call), *end = outputs + call->output_count;
    const struct call_operand *old = choose(
        call,
        tensor_at(among_inputs ? call->operands : outputs, among_outputs ? end : outputs, index),
        id_of(tensor));

    ACL_CHECK(old, ACL_ERROR_INVALID_PARAM, "%s has no tensor %zu", call->op->name, index);
    ACL_TRY(aclSetRawTensorAddr(tensor, address));
    const aclError error = argument_to_operand(tensor, KIND_TENSOR, &moved);
    FRL_AUTO(block) *block = moved.range.block;
    const uint64_t source = old->source;

    ACL_TRY(error);
    ACL_CHECK(memcmp(&moved.type, &old->type, sizeof moved.type) == 0, ACL_ERROR_INVALID_PARAM,
              "%s: tensor %zu had another type or shape", call->op->name, index);
    for (struct call_operand *each = call->operands; each < end; each++) {
        if (each != old && (each->source != source || (each < outputs) == (old < outputs)))
            continue;
        object_drop(each->range.block);
        *each = moved;
        object_retain(block);
    }
    call = __atomic_exchange_n(&own->call, call, __ATOMIC_SEQ_CST);
    return ACL_SUCCESS;
}

aclnnStatus aclSetInputTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor,
                                  void *addr)
{
    return aclnn_status_of(move(executor, true, false, index, tensor, addr));
}

aclnnStatus aclSetOutputTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor,
                                   void *addr)
{
    return aclnn_status_of(move(executor, false, true, index, tensor, addr));
}

aclnnStatus aclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr)
{
    return aclnn_status_of(move(executor, true, true, index, tensor, addr));
}
