/* Values, and their types. */
#ifndef FRL_COMPAT_ONNXRUNTIME_VALUES_VALUE_H
#define FRL_COMPAT_ONNXRUNTIME_VALUES_VALUE_H

#include "compat/onnxruntime/calls.h"

/* ---- types.c ---- */

ONNXType ort_type_of(frl_tensor_kind kind);

/* An OrtTypeInfo, which also serves as each of its casts. `dim_names` may be NULL. */
frl_status ort_type_publish(const frl_value_info *info, void *out);

struct value {
    struct object object;
    frl_tensor tensor;
    frl_tensor_info info;
    const OrtMemoryInfo *memory;
    char **texts;          /* for each string, the characters that the program has set, or NULL */
    OrtAllocator *deleter; /* of `block` */
    void *block;
    struct value *original; /* owns all of the above, if this is a second handle to it */
};

/* It takes `*tensor`, also if it fails. */
frl_status ort_value_adopt(frl_tensor *tensor, struct value **out);

/* Numbers are not initialized, and strings are empty. */
frl_status ort_value_allocate(OrtAllocator *allocator, frl_dtype dtype, const int64_t *shape,
                              size_t rank, struct value **out);

/* A further handle to the same elements. */
frl_status ort_value_share(struct value *value, OrtValue **out);

/* Pins a value that is a tensor, of numbers or strings. */
frl_status ort_tensor_pin(const OrtValue *value, struct value **out);

/* ---- strings.c ---- */

/* `text.data` may be NULL, for zeros. */
frl_status ort_string_set(struct value *value, size_t index, frl_string text);

#endif
