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
    TAG_MEDIA_DESC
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
