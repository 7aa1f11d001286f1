/* The drop-in libraries' pointers to opaque types are ids of the core's handle table. */
#ifndef FRL_COMPAT_HANDLES_H
#define FRL_COMPAT_HANDLES_H

#include "extension/extension.h"

enum compat_tag {
    TAG_ACL_CONTEXT = TAG_FIRST_COMPAT,
    TAG_ACL_STREAM,
    TAG_ACL_EVENT,
    TAG_ACL_BUFFER,
    TAG_ACL_DATASET,
    TAG_ACL_TENSOR_DESC,
    TAG_ACL_MODEL_DESC,
    TAG_HCCL_COMM,
    TAG_PADDLE_CONFIG,
    TAG_PADDLE_PREDICTOR,
    TAG_PADDLE_TENSOR,
    TAG_ACL_ATTRIBUTES,
    TAG_ACL_OPERATOR,
    TAG_ACL_ARGUMENT,
    TAG_ACL_EXECUTOR,
    TAG_MEDIA_DESC,
    TAG_ORT_STATUS,
    TAG_ORT_ENVIRONMENT,
    TAG_ORT_SESSION_OPTIONS,
    TAG_ORT_RUN_OPTIONS,
    TAG_ORT_THREADING_OPTIONS,
    TAG_ORT_CUDA_OPTIONS,
    TAG_ORT_PAIRS,
    TAG_ORT_METADATA,
    TAG_ORT_TOKEN,
    TAG_ORT_MEMORY_INFO,
    TAG_ORT_TYPE,
    TAG_ORT_VALUE_INFO,
    TAG_ORT_VALUE,
    TAG_ORT_SESSION,
    TAG_ORT_BINDING
};

static inline uint64_t id_of(const void *pointer)
{
    return (uintptr_t)pointer;
}

static inline void *pointer_of(uint64_t id)
{
    return (void *)(uintptr_t)id;
}

#endif
