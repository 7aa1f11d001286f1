/* Tensor descriptions. */
#ifndef FRL_COMPAT_ACL_RUNTIME_TENSOR_DESC_H
#define FRL_COMPAT_ACL_RUNTIME_TENSOR_DESC_H

#include "compat/acl/runtime/memory.h"

/* Its setters hold the lock of its address. */
struct tensor_desc {
    struct object object;
    aclDataType type;
    aclFormat format, stored_format;
    bool is_on_host;
    struct block *constant; /* or NULL */
    char name[ACL_MAX_TENSOR_NAME_LEN];
    size_t rank;
    int64_t dims[ACL_MAX_DIM_CNT];
};

extern const struct handle_kind tensor_desc_kind;

/* SIZE_MAX if a dimension is open, or the product overflows. */
size_t acl_product(const int64_t *dims, size_t rank, size_t factor);

aclError acl_tensor_desc_create(aclDataType type, const int64_t *dims, size_t rank,
                                aclFormat format, aclTensorDesc **out);

/* Unless it has one. */
aclError acl_tensor_desc_set_type(aclTensorDesc *desc, aclDataType type);

/* A copy of host bytes, as a block that no address finds. */
aclError acl_constant_create(const void *data, size_t size, struct block **out);

#endif
