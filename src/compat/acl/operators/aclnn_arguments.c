/* Tensors, scalars, arrays and lists: one kind of handle, since they differ only in what they hold.
 */
#include <string.h>

#include "compat/acl/base/types.h"
#include "compat/acl/operators/aclnn.h"
#include "compat/acl/runtime/tensor_desc.h"

static const char *const kind_names[] = {"aclTensor",     "aclScalar",    "aclIntArray",
                                         "aclFloatArray", "aclBoolArray", "aclTensorList",
                                         "aclScalarList"};
static const struct handle_kind argument_kind = {.name = "aclnn argument", .tag = TAG_ACL_ARGUMENT};

aclnnStatus aclnn_status_of(aclError error)
{
    if (error == ACL_SUCCESS || error == ACLNN_ERR_PARAM_NULLPTR)
        return error;
    const bool is_callers = error / 1000 == ACL_ERROR_INVALID_PARAM / 1000 ||
                            error == ACL_ERROR_INVALID_RESOURCE_HANDLE ||
                            error == ACL_ERROR_RT_PARAM_INVALID;

    return is_callers ? ACLNN_ERR_PARAM_INVALID : ACLNN_ERR_RUNTIME_ERROR;
}

#define REQUIRE(pointer) \
    ACL_CHECK(pointer, ACLNN_ERR_PARAM_NULLPTR, "%s: `%s` is NULL", __func__, #pointer)

aclError argument_pin(const void *handle, enum argument_kind kind, struct argument **out)
{
    ACL_CHECK(handle, ACLNN_ERR_PARAM_NULLPTR, "an %s is NULL", kind_names[kind]);
    ACL_TRY(acl_pin(&argument_kind, handle, out));
    ACL_CHECK((*out)->kind == kind, ACL_ERROR_INVALID_PARAM, "an %s is given as an %s",
              kind_names[(*out)->kind], kind_names[kind]);
    return ACL_SUCCESS;
}

static void argument_destroy(struct object *object)
{
    object_drop(((struct argument *)object)->operand.range.block);
    memory_free(object);
}

/* `items` may be NULL, if only their number matters. */
static aclError create(enum argument_kind kind, const void *items, uint64_t count,
                       struct argument **out)
{
    ACL_CHECK(count <= INT32_MAX, ACL_ERROR_INVALID_PARAM, "an %s cannot have %" PRIu64 " items",
              kind_names[kind], count);
    *out = memory_zeroed(1, sizeof **out + (items ? count : 0) * sizeof *(*out)->items);
    ACL_TRY_CORE(*out ? FRL_OK : FRL_OUT_OF_MEMORY);
    object_init(&(*out)->object, argument_destroy);
    (*out)->kind = kind;
    (*out)->count = count;
    if (items)
        memcpy((*out)->items, items, count * sizeof *(*out)->items);
    return ACL_SUCCESS;
}

static void *publish(aclError error, struct argument *argument)
{
    uint64_t id = 0;

    if (error == ACL_SUCCESS)
        acl_from(handle_create(&argument_kind, argument, &id));
    object_drop(argument);
    return pointer_of(id);
}

static void set_address(struct argument *tensor, void *address)
{
    FRL_AUTO(block) *block = acl_find_block(address);
    LOCK_SCOPE(tensor);

    tensor->address = address;
    tensor->is_in_block = block;
}

/* No sum overflows, since each term and the offset are within MAX_ELEMENTS. */
static aclError measure(struct argument *tensor, const int64_t *strides)
{
    struct call_operand *operand = &tensor->operand;
    const size_t stored = tensor->count ? acl_product(tensor->items, tensor->count, 1) : SIZE_MAX;

    if (acl_product(operand->type.dims, (size_t)operand->type.rank, 1) == 0)
        tensor->highest = -1;
    for (int axis = 0; axis < operand->type.rank; axis++) {
        const int64_t last = operand->type.dims[axis] - 1,
                      stride = strides ? strides[axis] : operand->strides[axis];

        operand->strides[axis] = stride;
        ACL_CHECK(stride >= -MAX_ELEMENTS / max64(last, 1) &&
                      stride <= MAX_ELEMENTS / max64(last, 1),
                  ACL_ERROR_INVALID_PARAM, "the stride %" PRId64 " is too large", stride);
        if (tensor->highest >= 0)
            *(stride < 0 ? &tensor->lowest : &tensor->highest) += last * stride;
    }
    ACL_CHECK(tensor->offset >= 0 && tensor->offset <= MAX_ELEMENTS &&
                  tensor->offset + tensor->lowest >= 0 &&
                  (tensor->highest < 0 || (size_t)(tensor->offset + tensor->highest) < stored),
              ACL_ERROR_INVALID_PARAM,
              "a view at the offset %" PRId64 " reaches outside its storage", tensor->offset);
    return ACL_SUCCESS;
}

aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t *stride, int64_t offset, aclFormat format,
                           const int64_t *storageDims, uint64_t storageDimsNum, void *tensorData)
{
    struct argument *tensor = NULL;
    aclError error = (viewDims || !viewDimsNum) && (storageDims || !storageDimsNum)
                         ? create(KIND_TENSOR, storageDims, storageDimsNum, &tensor)
                         : ACL_FAIL(ACLNN_ERR_PARAM_NULLPTR, "aclCreateTensor: a shape is NULL");

    if (!error)
        error = operand_describe(&tensor->operand, dataType, viewDims, viewDimsNum, format,
                                 ACL_ERROR_INVALID_PARAM);
    if (!error) {
        tensor->offset = offset;
        set_address(tensor, tensorData);
        error = measure(tensor, stride);
    }
    return publish(error, tensor);
}

aclError scalar_to_operand(const void *value, aclDataType type, struct call_operand *out)
{
    REQUIRE(value);
    ACL_TRY(operand_describe(out, type, NULL, 0, ACL_FORMAT_ND, ACL_ERROR_INVALID_PARAM));
    ACL_TRY(acl_constant_create(value, aclDataTypeSize(type), &out->range.block));
    out->type.is_scalar = true;
    out->range.data = out->range.block->data;
    return ACL_SUCCESS;
}

aclScalar *aclCreateScalar(void *value, aclDataType dataType)
{
    struct argument *scalar = NULL;
    const aclError error = create(KIND_SCALAR, NULL, 0, &scalar);

    return publish(error ? error : scalar_to_operand(value, dataType, &scalar->operand), scalar);
}

/* No operator reads floats or flags from an array, so those are only counted. */
static void *create_array(enum argument_kind kind, const void *items, uint64_t count)
{
    struct argument *array = NULL;
    const aclError error =
        items || !count
            ? create(kind, kind == KIND_FLOAT_ARRAY || kind == KIND_BOOL_ARRAY ? NULL : items,
                     count, &array)
            : ACL_FAIL(ACLNN_ERR_PARAM_NULLPTR, "the items of an %s are NULL", kind_names[kind]);

    return publish(error, array);
}

static aclError destroy(const void *handle, enum argument_kind kind)
{
    FRL_PINNED(argument) *own = NULL;

    if (!handle)
        return ACL_SUCCESS;
    ACL_TRY(argument_pin(handle, kind, &own));
    ACL_TRY(acl_release(&argument_kind, handle));
    for (size_t i = 0; kind >= KIND_TENSOR_LIST && i < own->count; i++)
        handle_release(&argument_kind, (uint64_t)own->items[i]);
    return ACL_SUCCESS;
}

static aclError get_size(const void *handle, enum argument_kind kind, uint64_t *size)
{
    FRL_PINNED(argument) *own = NULL;

    REQUIRE(size);
    ACL_TRY(argument_pin(handle, kind, &own));
    *size = own->count;
    return ACL_SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): types */
#define ARRAY_CALLS(Name, Item, kind)                                      \
    acl##Name *aclCreate##Name(Item const *value, uint64_t size)           \
    {                                                                      \
        return create_array(kind, value, size);                            \
    }                                                                      \
    aclnnStatus aclDestroy##Name(const acl##Name *array)                   \
    {                                                                      \
        return aclnn_status_of(destroy(array, kind));                      \
    }                                                                      \
    aclnnStatus aclGet##Name##Size(const acl##Name *array, uint64_t *size) \
    {                                                                      \
        return aclnn_status_of(get_size(array, kind, size));               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ARRAY_CALLS(IntArray, int64_t, KIND_INT_ARRAY)
ARRAY_CALLS(FloatArray, float, KIND_FLOAT_ARRAY)
ARRAY_CALLS(BoolArray, bool, KIND_BOOL_ARRAY)
ARRAY_CALLS(TensorList, const aclTensor *, KIND_TENSOR_LIST)
ARRAY_CALLS(ScalarList, const aclScalar *, KIND_SCALAR_LIST)

aclnnStatus aclDestroyTensor(const aclTensor *tensor)
{
    return aclnn_status_of(destroy(tensor, KIND_TENSOR));
}

aclnnStatus aclDestroyScalar(const aclScalar *scalar)
{
    return aclnn_status_of(destroy(scalar, KIND_SCALAR));
}

static char *address_of(const struct argument *tensor, bool *is_in_block)
{
    LOCK_SCOPE(tensor);

    *is_in_block = tensor->is_in_block;
    return tensor->address;
}

aclError argument_to_operand(const void *handle, enum argument_kind kind, struct call_operand *out)
{
    FRL_PINNED(argument) *own = NULL;
    bool is_in_block = false;

    ACL_TRY(argument_pin(handle, kind, &own));
    *out = own->operand;
    object_retain(out->range.block);
    if (kind == KIND_SCALAR)
        return ACL_SUCCESS;
    const size_t element = frl_dtype_size(out->type.dtype);
    char *address = address_of(own, &is_in_block);

    out->source = id_of(handle);
    if (own->highest < 0 || !address) /* a kept executor may get the address later */
        return ACL_SUCCESS;
    ACL_TRY(
        acl_find_range(address, (size_t)(own->offset + own->highest + 1) * element, &out->range));
    ACL_CHECK(out->range.block || !is_in_block, ACL_ERROR_INVALID_PARAM,
              "a tensor's memory, at %p, has been freed", (void *)address);
    out->range.data += (size_t)own->offset * element;
    return ACL_SUCCESS;
}

aclnnStatus aclSetRawTensorAddr(aclTensor *tensor, void *addr)
{
    FRL_PINNED(argument) *own = NULL;

    ACL_TRY(aclnn_status_of(argument_pin(tensor, KIND_TENSOR, &own)));
    set_address(own, addr);
    return ACLNN_SUCCESS;
}

/* C++'s operator new[](size_t, const std::nothrow_t &), if the program has it. */
extern void *cxx_new_array(size_t size, const void *nothrow) __asm__("_ZnamRKSt9nothrow_t")
    __attribute__((weak));

static aclError give_array(const int64_t *values, size_t length, int64_t **out, uint64_t *count)
{
    const size_t bytes = (length + 1) * sizeof *values;

    REQUIRE(count);
    *out = cxx_new_array ? cxx_new_array(bytes, "") : malloc(bytes);
    ACL_CHECK(*out, ACL_ERROR_BAD_ALLOC, "there is no memory for %zu numbers", length);
    memcpy(*out, values, length * sizeof *values);
    *count = length;
    return ACL_SUCCESS;
}

/* The body sets `*out` from the tensor `own`, and may give an error. */
#define GETTER(Name, out, parameters, body)                                \
    aclnnStatus aclGet##Name parameters                                    \
    {                                                                      \
        FRL_PINNED(argument) *own = NULL;                                  \
                                                                           \
        REQUIRE(out);                                                      \
        ACL_TRY(aclnn_status_of(argument_pin(tensor, KIND_TENSOR, &own))); \
        return aclnn_status_of(body);                                      \
    }

GETTER(ViewShape, dims, (const aclTensor *tensor, int64_t **dims, uint64_t *count),
       give_array(own->operand.type.dims, (size_t)own->operand.type.rank, dims, count))
GETTER(StorageShape, dims, (const aclTensor *tensor, int64_t **dims, uint64_t *count),
       give_array(own->items, own->count, dims, count))
GETTER(ViewStrides, strides, (const aclTensor *tensor, int64_t **strides, uint64_t *count),
       give_array(own->operand.strides, (size_t)own->operand.type.rank, strides, count))
GETTER(ViewOffset, offset, (const aclTensor *tensor, int64_t *offset),
       (*offset = own->offset, ACL_SUCCESS))
GETTER(Format, format, (const aclTensor *tensor, aclFormat *format),
       (*format = own->operand.type.format, ACL_SUCCESS))
GETTER(DataType, dataType, (const aclTensor *tensor, aclDataType *dataType),
       (*dataType = acl_type_of(own->operand.type.dtype), ACL_SUCCESS))
GETTER(RawTensorAddr, addr, (const aclTensor *tensor, void **addr),
       (*addr = address_of(own, &(bool){0}), ACL_SUCCESS))
