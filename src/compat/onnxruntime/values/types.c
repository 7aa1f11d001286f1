/* Types and shapes. One object is the OrtTypeInfo and each of its casts, so a cast is the same
 * pointer, and lasts as long. */
#include <string.h>

#include "compat/onnxruntime/values/value.h"

struct type {
    struct object object;
    frl_value_info info; /* points at what follows */
    int64_t dims[MOST_AXES];
    const char *dim_names[MOST_AXES];
    char text[];
};

struct value_info {
    struct object object;
    OrtTypeInfo *type; /* its own, which also holds the name */
};

const struct handle_kind ort_type_kind = {.name = "OrtTypeInfo", .tag = TAG_ORT_TYPE};
const struct handle_kind ort_value_info_kind = {.name = "OrtValueInfo", .tag = TAG_ORT_VALUE_INFO};

ONNXType ort_type_of(frl_tensor_kind kind)
{
    switch (kind) {
    case FRL_KIND_DENSE:
    case FRL_KIND_STRING:
        return ONNX_TYPE_TENSOR;
    case FRL_KIND_SEQUENCE:
    case FRL_KIND_MAP_SEQUENCE:
        return ONNX_TYPE_SEQUENCE;
    case FRL_KIND_MAP:
        return ONNX_TYPE_MAP;
    default:
        return ONNX_TYPE_UNKNOWN;
    }
}

static ONNXType outer_type(const struct type *type)
{
    return type->info.optional ? ONNX_TYPE_OPTIONAL : ort_type_of(type->info.kind);
}

static size_t rank_of(const frl_value_info *info)
{
    return (size_t)max64(info->rank, 0);
}

static frl_status check_rank(size_t rank)
{
    FRL_CHECK(rank <= MOST_AXES, FRL_UNSUPPORTED, "%zu axes are more than the %d of a shape", rank,
              MOST_AXES);
    return FRL_OK;
}

frl_status ort_type_publish(const frl_value_info *info, void *out)
{
    const char *name = info->name ? info->name : "";
    size_t bytes = strlen(name) + 1;

    FRL_TRY(check_rank(rank_of(info)));
    for (size_t axis = 0; info->dim_names && axis < rank_of(info); axis++)
        bytes += strlen(info->dim_names[axis]) + 1;
    FRL_AUTO(type) *type = memory_alloc(sizeof *type + bytes);

    if (!type)
        return FRL_OUT_OF_MEMORY;
    object_init(&type->object, object_free);
    type->info = *info;
    type->info.name = type->text;
    type->info.shape = type->dims;
    type->info.dim_names = type->dim_names;
    char *next = stpcpy(type->text, name) + 1;

    for (size_t axis = 0; axis < rank_of(info); axis++) {
        type->dims[axis] = info->shape[axis];
        type->dim_names[axis] = info->dim_names ? next : "";
        if (info->dim_names)
            next = stpcpy(next, info->dim_names[axis]) + 1;
    }
    return ort_publish(&ort_type_kind, type, out);
}

/* What follows the fixed arguments is the slot's parameters. */
#define TYPE_GETTER(name, expression, ...)     \
    CALL(name, __VA_ARGS__)                    \
    {                                          \
        ORT_PIN(type, own, type);              \
        ORT_REQUIRE(out);                      \
        *out = (__typeof__(*out))(expression); \
        return NULL;                           \
    }

/* A cast to what the type is not gives NULL, and no error. */
#define AS(wanted) (outer_type(own) == (wanted) ? (const void *)type : NULL)

static int64_t element_count(const frl_value_info *info)
{
    int64_t count = 1;

    for (size_t axis = 0; axis < rank_of(info); axis++) {
        if (info->shape[axis] < 0 || __builtin_mul_overflow(count, info->shape[axis], &count))
            return -1;
    }
    return count;
}

/* clang-format off */
TYPE_GETTER(GetOnnxTypeFromTypeInfo, outer_type(own), const OrtTypeInfo *type, ONNXType *out)
TYPE_GETTER(CastTypeInfoToTensorInfo, AS(ONNX_TYPE_TENSOR), const OrtTypeInfo *type, const OrtTensorTypeAndShapeInfo **out)
TYPE_GETTER(CastTypeInfoToMapTypeInfo, AS(ONNX_TYPE_MAP), const OrtTypeInfo *type, const OrtMapTypeInfo **out)
TYPE_GETTER(CastTypeInfoToSequenceTypeInfo, AS(ONNX_TYPE_SEQUENCE), const OrtTypeInfo *type, const OrtSequenceTypeInfo **out)
TYPE_GETTER(CastTypeInfoToOptionalTypeInfo, AS(ONNX_TYPE_OPTIONAL), const OrtTypeInfo *type, const OrtOptionalTypeInfo **out)
TYPE_GETTER(GetMapKeyType, own->info.key_dtype, const OrtMapTypeInfo *type, ONNXTensorElementDataType *out)
TYPE_GETTER(GetTensorElementType, own->info.dtype, const OrtTensorTypeAndShapeInfo *type, ONNXTensorElementDataType *out)
TYPE_GETTER(GetDimensionsCount, rank_of(&own->info), const OrtTensorTypeAndShapeInfo *type, size_t *out)
TYPE_GETTER(GetTensorShapeElementCount, element_count(&own->info), const OrtTensorTypeAndShapeInfo *type, size_t *out)
/* clang-format on */

SLOT(bool, TensorTypeAndShape_HasShape, const OrtTensorTypeAndShapeInfo *type)
{
    FRL_PINNED(type) *own = NULL;

    return handle_pin(&ort_type_kind, id_of(type), &own) == FRL_OK && own->info.rank >= 0;
}

/* Both of these fill as many as there is room for. */
CALL(GetDimensions, const OrtTensorTypeAndShapeInfo *type, int64_t *out, size_t count)
{
    ORT_PIN(type, own, type);
    for (size_t axis = 0; axis < count && axis < rank_of(&own->info); axis++) {
        ORT_REQUIRE(out);
        out[axis] = own->dims[axis];
    }
    return NULL;
}

CALL(GetSymbolicDimensions, const OrtTensorTypeAndShapeInfo *type, const char **out, size_t count)
{
    ORT_PIN(type, own, type);
    for (size_t axis = 0; axis < count && axis < rank_of(&own->info); axis++) {
        ORT_REQUIRE(out);
        out[axis] = own->dim_names[axis];
    }
    return NULL;
}

/* Ferrule does not read denotations. */
CALL(GetDenotationFromTypeInfo, const OrtTypeInfo *type, const char **out, size_t *length)
{
    ORT_PIN(type, own, type);
    ORT_REQUIRE(out);
    ORT_REQUIRE(length);
    *out = "";
    *length = 0;
    return NULL;
}

static frl_status unwrap(const void *type, ONNXType outer, OrtTypeInfo **out)
{
    FRL_PINNED(type) *own = NULL;

    FRL_TRY(handle_pin(&ort_type_kind, id_of(type), &own));
    FRL_CHECK(outer_type(own) == outer, FRL_INVALID_ARGUMENT,
              "the type is an ONNXType %d, and not %d", outer_type(own), outer);
    frl_value_info inner = own->info;

    if (!inner.optional)
        inner.kind = inner.kind == FRL_KIND_MAP_SEQUENCE ? FRL_KIND_MAP : FRL_KIND_DENSE;
    inner.optional = false;
    return ort_type_publish(&inner, out);
}

CALL(GetOptionalContainedTypeInfo, const OrtOptionalTypeInfo *type, OrtTypeInfo **out)
{
    return REPORT(unwrap(type, ONNX_TYPE_OPTIONAL, out));
}

CALL(GetSequenceElementType, const OrtSequenceTypeInfo *type, OrtTypeInfo **out)
{
    return REPORT(unwrap(type, ONNX_TYPE_SEQUENCE, out));
}

CALL(GetMapValueType, const OrtMapTypeInfo *type, OrtTypeInfo **out)
{
    return REPORT(unwrap(type, ONNX_TYPE_MAP, out));
}

CALL(CreateTensorTypeAndShapeInfo, OrtTensorTypeAndShapeInfo **out)
{
    return REPORT(ort_type_publish(&(frl_value_info){.rank = -1}, out));
}

CALL(SetTensorElementType, OrtTensorTypeAndShapeInfo *type, ONNXTensorElementDataType dtype)
{
    ORT_PIN(type, own, type);
    own->info.dtype = (frl_dtype)dtype;
    return NULL;
}

CALL(SetDimensions, OrtTensorTypeAndShapeInfo *type, const int64_t *dims, size_t count)
{
    ORT_PIN(type, own, type);
    ORT_CHECK(dims || count == 0, "`dims` is NULL");
    ORT_TRY(check_rank(count));
    for (size_t axis = 0; axis < count; axis++) {
        own->dims[axis] = dims[axis];
        own->dim_names[axis] = "";
    }
    own->info.rank = (int64_t)count;
    return NULL;
}

static void value_info_destroy(struct object *object)
{
    handle_release(&ort_type_kind, id_of(((struct value_info *)object)->type));
    memory_free(object);
}

/* The C++ header's Session::GetInputs goes through these three. */
CALL(CreateValueInfo, const char *name, const OrtTypeInfo *type, OrtValueInfo **out)
{
    FRL_AUTO(value_info) *result = NULL;

    ORT_PIN(type, own, type);
    ORT_REQUIRE(name);
    frl_value_info info = own->info;

    info.name = name;
    ORT_TRY(MEMORY_NEW(result, 1));
    object_init(&result->object, value_info_destroy);
    ORT_TRY(ort_type_publish(&info, &result->type));
    return REPORT(ort_publish(&ort_value_info_kind, result, out));
}

CALL(GetValueInfoName, const OrtValueInfo *info, const char **out)
{
    ORT_PIN(value_info, own, info);
    ORT_PIN(type, type, own->type);
    ORT_REQUIRE(out);
    *out = type->info.name;
    return NULL;
}

CALL(GetValueInfoTypeInfo, const OrtValueInfo *info, const OrtTypeInfo **out)
{
    ORT_PIN(value_info, own, info);
    ORT_REQUIRE(out);
    *out = own->type;
    return NULL;
}
