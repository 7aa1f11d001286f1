/* Values: making tensors, and the questions that any value answers. */
#include <string.h>

#include "compat/onnxruntime/values/value.h"

const struct handle_kind ort_value_kind = {.name = "OrtValue", .tag = TAG_ORT_VALUE};

static void value_destroy(struct object *object)
{
    struct value *value = (struct value *)object;

    frl_tensor_release(value->tensor);
    for (size_t i = 0; value->texts && i < value->info.count; i++)
        memory_free(value->texts[i]);
    memory_free(value->texts);
    if (value->block)
        value->deleter->Free(value->deleter, value->block);
    memory_free(value);
}

/* ONNX Runtime packs several elements of the later types in a byte, and Ferrule does not. */
static frl_status check_dtype(frl_dtype dtype)
{
    FRL_CHECK(dtype < FRL_UINT4 || frl_dtype_size(dtype) == 0, FRL_UNSUPPORTED,
              "a value cannot be of element type %d, though a model's weights can", dtype);
    return FRL_OK;
}

frl_status ort_value_adopt(frl_tensor *tensor, struct value **out)
{
    SCOPED_TENSOR taken = *tensor;
    FRL_AUTO(value) *value = NULL;

    tensor->id = 0;
    FRL_TRY(MEMORY_NEW(value, 1));
    object_init(&value->object, value_destroy);
    value->tensor = taken;
    taken.id = 0;
    value->memory = CONSTANT(CONSTANT_ARENA_MEMORY);
    value->info.size = sizeof value->info;
    FRL_TRY(frl_tensor_get_info(value->tensor, &value->info));
    FRL_TRY(check_dtype(value->info.dtype));
    if (value->info.kind == FRL_KIND_STRING)
        FRL_TRY(MEMORY_NEW(value->texts, value->info.count));
    *out = FRL_MOVE(value);
    return FRL_OK;
}

static void alias_destroy(struct object *object)
{
    object_drop(((struct value *)object)->original);
    memory_free(object);
}

frl_status ort_value_share(struct value *value, OrtValue **out)
{
    FRL_AUTO(value) *alias = NULL;

    FRL_TRY(MEMORY_NEW(alias, 1));
    object_init(&alias->object, alias_destroy);
    alias->tensor = value->tensor;
    alias->info = value->info;
    alias->memory = value->memory;
    alias->texts = value->texts;
    alias->original = object_retain(value->original ? value->original : value);
    return ort_publish(&ort_value_kind, alias, out);
}

static frl_status count_bytes(frl_dtype dtype, const int64_t *shape, size_t rank, size_t *out)
{
    *out = frl_dtype_size(dtype);
    FRL_CHECK(*out > 0, FRL_INVALID_ARGUMENT, "%d is not an element type", dtype);
    FRL_TRY(check_dtype(dtype));
    FRL_CHECK(shape || rank == 0, FRL_INVALID_ARGUMENT, "`shape` is NULL");
    for (size_t axis = 0; axis < rank; axis++) {
        FRL_CHECK(shape[axis] >= 0 && !__builtin_mul_overflow(*out, shape[axis], out),
                  FRL_INVALID_ARGUMENT, "the size of axis %zu, %" PRId64 ", is %s", axis,
                  shape[axis], shape[axis] < 0 ? "negative" : "too large");
    }
    return FRL_OK;
}

static frl_status wrap(const OrtMemoryInfo *memory, frl_dtype dtype, const int64_t *shape,
                       size_t rank, void *data, struct value **out)
{
    frl_tensor tensor = {0};

    FRL_TRY(ort_host_memory(memory, &memory));
    FRL_TRY(frl_tensor_wrap(dtype, shape, rank, data, &tensor));
    FRL_TRY(ort_value_adopt(&tensor, out));
    (*out)->memory = memory;
    return FRL_OK;
}

frl_status ort_value_allocate(OrtAllocator *allocator, frl_dtype dtype, const int64_t *shape,
                              size_t rank, struct value **out)
{
    void *block = NULL;
    size_t bytes = 0;

    FRL_TRY(count_bytes(dtype, shape, rank, &bytes));
    FRL_TRY(ort_allocate(allocator, bytes, 1, &block));
    if (block && dtype == FRL_STRING)
        memset(block, 0, bytes);
    const frl_status status = wrap(allocator->Info(allocator), dtype, shape, rank, block, out);

    if (status == FRL_OK) {
        (*out)->deleter = allocator;
        (*out)->block = block;
    } else if (block) {
        allocator->Free(allocator, block);
    }
    return status;
}

CALL(CreateTensorAsOrtValue, OrtAllocator *allocator, const int64_t *shape, size_t rank,
     ONNXTensorElementDataType dtype, OrtValue **out)
{
    FRL_AUTO(value) *value = NULL;

    ORT_TRY(ort_value_allocate(allocator, (frl_dtype)dtype, shape, rank, &value));
    return REPORT(ort_publish(&ort_value_kind, value, out));
}

static frl_status borrow(const OrtMemoryInfo *memory, frl_dtype dtype, const int64_t *shape,
                         size_t rank, void *data, size_t capacity, struct value **out)
{
    size_t bytes = 0;

    FRL_CHECK(dtype != FRL_STRING, FRL_INVALID_ARGUMENT,
              "strings cannot lie in the program's memory. Use CreateTensorAsOrtValue");
    FRL_TRY(count_bytes(dtype, shape, rank, &bytes));
    FRL_CHECK(bytes <= capacity, FRL_INVALID_ARGUMENT,
              "the shape needs %zu bytes, and the buffer has %zu", bytes, capacity);
    return wrap(memory, dtype, shape, rank, data, out);
}

CALL(CreateTensorWithDataAsOrtValue, const OrtMemoryInfo *memory, void *data, size_t capacity,
     const int64_t *shape, size_t rank, ONNXTensorElementDataType dtype, OrtValue **out)
{
    FRL_AUTO(value) *value = NULL;

    ORT_TRY(borrow(memory, (frl_dtype)dtype, shape, rank, data, capacity, &value));
    return REPORT(ort_publish(&ort_value_kind, value, out));
}

/* After a failure the data is still the program's. */
CALL(CreateTensorWithDataAndDeleterAsOrtValue, OrtAllocator *deleter, void *data, size_t capacity,
     const int64_t *shape, size_t rank, ONNXTensorElementDataType dtype, OrtValue **out)
{
    FRL_AUTO(value) *value = NULL;

    ORT_REQUIRE(deleter);
    ORT_TRY(borrow(deleter->Info(deleter), (frl_dtype)dtype, shape, rank, data, capacity, &value));
    ORT_TRY(ort_publish(&ort_value_kind, value, out));
    value->deleter = deleter;
    value->block = data;
    return NULL;
}

frl_status ort_tensor_pin(const OrtValue *value, struct value **out)
{
    FRL_TRY(handle_pin(&ort_value_kind, id_of(value), out));
    FRL_CHECK(ort_type_of((*out)->info.kind) == ONNX_TYPE_TENSOR, FRL_INVALID_ARGUMENT,
              "the value is not a tensor, but of the kind \"%s\"",
              frl_tensor_kind_name((*out)->info.kind));
    return FRL_OK;
}

static frl_status numbers_pin(const OrtValue *value, struct value **out)
{
    FRL_TRY(ort_tensor_pin(value, out));
    FRL_CHECK((*out)->info.kind == FRL_KIND_DENSE, FRL_INVALID_ARGUMENT,
              "a tensor of strings has no plain data. Use GetStringTensorContent");
    return FRL_OK;
}

static frl_status any_pin(const OrtValue *value, struct value **out)
{
    return handle_pin(&ort_value_kind, id_of(value), out);
}

/* What follows the fixed arguments is the slot's parameters. */
#define VALUE_GETTER(name, pin, expression, ...) \
    CALL(name, __VA_ARGS__)                      \
    {                                            \
        FRL_PINNED(value) *own = NULL;           \
        ORT_TRY(pin(value, &own));               \
        ORT_REQUIRE(out);                        \
        *out = (expression);                     \
        return NULL;                             \
    }

/* clang-format off */
VALUE_GETTER(GetValueType, any_pin, ort_type_of(own->info.kind), const OrtValue *value, ONNXType *out)
VALUE_GETTER(IsTensor, any_pin, ort_type_of(own->info.kind) == ONNX_TYPE_TENSOR, const OrtValue *value, int *out)
VALUE_GETTER(IsSparseTensor, any_pin, false, const OrtValue *value, int *out)
VALUE_GETTER(HasValue, any_pin, own->info.kind != FRL_KIND_ABSENT, const OrtValue *value, int *out)
VALUE_GETTER(GetTensorMemoryInfo, ort_tensor_pin, own->memory, const OrtValue *value, const OrtMemoryInfo **out)
VALUE_GETTER(GetTensorMutableData, numbers_pin, own->info.data, OrtValue *value, void **out)
VALUE_GETTER(GetTensorData, numbers_pin, own->info.data, const OrtValue *value, const void **out)
VALUE_GETTER(GetTensorSizeInBytes, numbers_pin, own->info.count * frl_dtype_size(own->info.dtype), const OrtValue *value, size_t *out)
/* clang-format on */

static frl_status publish_type(const frl_tensor_info *info, void *out)
{
    const bool is_tensor = ort_type_of(info->kind) == ONNX_TYPE_TENSOR;

    return ort_type_publish(&(frl_value_info){.kind = info->kind,
                                              .dtype = info->dtype,
                                              .key_dtype = info->key_dtype,
                                              .rank = is_tensor ? (int64_t)info->rank : -1,
                                              .shape = info->shape},
                            out);
}

CALL(GetTypeInfo, const OrtValue *value, OrtTypeInfo **out)
{
    ORT_PIN(value, own, value);
    return REPORT(publish_type(&own->info, out));
}

CALL(GetTensorTypeAndShape, const OrtValue *value, OrtTensorTypeAndShapeInfo **out)
{
    FRL_PINNED(value) *own = NULL;

    ORT_TRY(ort_tensor_pin(value, &own));
    return REPORT(publish_type(&own->info, out));
}

CALL(GetTensorElementTypeAndShapeDataReference, const OrtValue *value,
     ONNXTensorElementDataType *dtype, const int64_t **shape, size_t *rank)
{
    FRL_PINNED(value) *own = NULL;

    ORT_TRY(ort_tensor_pin(value, &own));
    ORT_CHECK(dtype && shape && rank, "a place for a result is NULL");
    *dtype = (ONNXTensorElementDataType)own->info.dtype;
    *rank = own->info.rank;
    *shape = own->info.rank > 0 ? own->info.shape : NULL;
    return NULL;
}

CALL(TensorAt, OrtValue *value, const int64_t *position, size_t count, void **out)
{
    FRL_PINNED(value) *own = NULL;
    int64_t offset = 0;

    ORT_TRY(numbers_pin(value, &own));
    ORT_REQUIRE(out);
    ORT_CHECK(count == own->info.rank && (position || count == 0),
              "the tensor has %zu axes, and the position %zu", own->info.rank,
              position ? count : 0);
    for (size_t axis = 0; axis < count; axis++) {
        ORT_CHECK(position[axis] >= 0 && position[axis] < own->info.shape[axis],
                  "%" PRId64 " is outside axis %zu, of size %" PRId64, position[axis], axis,
                  own->info.shape[axis]);
        offset += position[axis] * own->info.strides[axis];
    }
    *out = (char *)own->info.data + (size_t)offset * frl_dtype_size(own->info.dtype);
    return NULL;
}

CALL(CopyTensors, const OrtEnv *environment, const OrtValue *const *sources,
     OrtValue *const *destinations, OrtSyncStream *stream, size_t count)
{
    ORT_PIN(environment, own, environment);
    ORT_REQUIRE(sources);
    ORT_REQUIRE(destinations);
    for (size_t i = 0; i < count; i++) {
        ORT_PIN(value, source, sources[i]);
        ORT_PIN(value, destination, destinations[i]);
        ORT_TRY(frl_tensor_copy(source->tensor, destination->tensor));
    }
    return NULL;
}
