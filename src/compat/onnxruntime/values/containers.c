/* Sequences and maps. What goes in or comes out of one is a copy. */
#include <string.h>

#include "compat/onnxruntime/values/value.h"

enum {
    MAP_PARTS = 2 /* its keys, and its values */
};

static frl_status count_parts(const struct value *value, size_t *out)
{
    const ONNXType type = ort_type_of(value->info.kind);

    FRL_CHECK(type == ONNX_TYPE_SEQUENCE || type == ONNX_TYPE_MAP, FRL_INVALID_ARGUMENT,
              "the value is neither a sequence nor a map");
    *out = type == ONNX_TYPE_MAP ? MAP_PARTS : value->info.count;
    return FRL_OK;
}

CALL(GetValueCount, const OrtValue *value, size_t *out)
{
    ORT_PIN(value, own, value);
    ORT_REQUIRE(out);
    return REPORT(count_parts(own, out));
}

static frl_status copy_elements(OrtAllocator *allocator, const frl_tensor_info *source,
                                struct value **out)
{
    FRL_TRY(ort_value_allocate(allocator, source->dtype, source->shape, source->rank, out));
    const size_t count = (*out)->info.count;

    if (source->dtype != FRL_STRING && count > 0)
        memcpy((*out)->info.data, source->data, count * frl_dtype_size(source->dtype));
    for (size_t i = 0; source->dtype == FRL_STRING && i < count; i++)
        FRL_TRY(ort_string_set(*out, i, ((const frl_string *)source->data)[i]));
    return FRL_OK;
}

static frl_status get_part(const struct value *value, size_t index, OrtAllocator *allocator,
                           struct value **out)
{
    SCOPED_TENSOR item = {0};
    frl_tensor_info part = FRL_SIZED(frl_tensor_info);
    frl_map map;

    if (value->info.kind == FRL_KIND_MAP) {
        FRL_TRY(frl_tensor_get_map(value->tensor, 0, &map));
        part.dtype = index == 0 ? value->info.key_dtype : value->info.dtype;
        part.data = (void *)(index == 0 ? map.keys : map.values);
        part.rank = 1;
        part.shape = (const int64_t *)&map.count;
        return copy_elements(allocator, &part, out);
    }
    FRL_TRY(frl_tensor_get_item(value->tensor, index, &item));
    FRL_TRY(frl_tensor_get_info(item, &part));
    /* A map never changes, so it can be shared. */
    return part.kind == FRL_KIND_MAP ? ort_value_adopt(&item, out)
                                     : copy_elements(allocator, &part, out);
}

CALL(GetValue, const OrtValue *value, int index, OrtAllocator *allocator, OrtValue **out)
{
    FRL_AUTO(value) *part = NULL;
    size_t count = 0;

    ORT_PIN(value, own, value);
    ORT_TRY(count_parts(own, &count));
    ORT_CHECK(index >= 0 && (size_t)index < count, "there is no part %d: the value has %zu", index,
              count);
    ORT_TRY(get_part(own, (size_t)index, allocator, &part));
    return REPORT(ort_publish(&ort_value_kind, part, out));
}

static frl_status make_map(struct value *const *parts, size_t count, frl_tensor *out)
{
    FRL_CHECK(count == MAP_PARTS && ort_type_of(parts[0]->info.kind) == ONNX_TYPE_TENSOR &&
                  ort_type_of(parts[1]->info.kind) == ONNX_TYPE_TENSOR &&
                  parts[0]->info.count == parts[1]->info.count,
              FRL_INVALID_ARGUMENT, "a map is made of two tensors, of as many keys as values");
    const frl_tensor_info *keys = &parts[0]->info, *values = &parts[1]->info;

    return frl_tensor_create_map(keys->dtype, values->dtype,
                                 &(frl_map){keys->count, keys->data, values->data}, out);
}

static frl_status make_map_sequence(struct value *const *parts, size_t count, frl_tensor *out)
{
    FRL_BUFFER(frl_map) *maps = NULL;
    const frl_tensor_info *first = &parts[0]->info;

    FRL_TRY(MEMORY_NEW(maps, count));
    for (size_t i = 0; i < count; i++) {
        const frl_tensor_info *part = &parts[i]->info;

        FRL_CHECK(part->kind == FRL_KIND_MAP && part->key_dtype == first->key_dtype &&
                      part->dtype == first->dtype,
                  FRL_INVALID_ARGUMENT, "item %zu is not a map of the first one's types", i);
        FRL_TRY(frl_tensor_get_map(parts[i]->tensor, 0, &maps[i]));
    }
    return frl_tensor_create_map_sequence(first->key_dtype, first->dtype, maps, count, out);
}

static frl_status make_sequence(struct value *const *parts, size_t count, frl_tensor *out)
{
    FRL_BUFFER(frl_tensor) *items = NULL;

    if (parts[0]->info.kind == FRL_KIND_MAP)
        return make_map_sequence(parts, count, out);
    FRL_TRY(MEMORY_NEW(items, count));
    for (size_t i = 0; i < count; i++)
        items[i] = parts[i]->tensor;
    return frl_tensor_create_sequence(parts[0]->info.dtype, items, count, out);
}

CALL(CreateValue, const OrtValue *const *parts, size_t count, ONNXType type, OrtValue **out)
{
    FRL_BUFFER(struct value *) *own = NULL;
    FRL_AUTO(value) *value = NULL;
    frl_tensor tensor = {0};
    frl_status status = FRL_OK;

    ORT_CHECK(type == ONNX_TYPE_MAP || type == ONNX_TYPE_SEQUENCE,
              "the ONNXType %d is neither a sequence nor a map", type);
    ORT_CHECK(parts && count > 0, "at least one value is needed");
    ORT_TRY(MEMORY_NEW(own, count));
    for (size_t i = 0; i < count && status == FRL_OK; i++)
        status = handle_pin(&ort_value_kind, id_of(parts[i]), &own[i]);
    if (status == FRL_OK)
        status = (type == ONNX_TYPE_MAP ? make_map : make_sequence)(own, count, &tensor);
    for (size_t i = 0; i < count; i++)
        handle_unpin(own[i]);
    ORT_TRY(status);
    ORT_TRY(ort_value_adopt(&tensor, &value));
    return REPORT(ort_publish(&ort_value_kind, value, out));
}
