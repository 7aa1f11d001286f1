/* Blocks of memory, and ranges of them. */
#ifndef FRL_COMPAT_ACL_RUNTIME_MEMORY_H
#define FRL_COMPAT_ACL_RUNTIME_MEMORY_H

#include "compat/acl/runtime/device.h"

struct block {
    struct object object;
    struct acl_device *device; /* NULL unless it is in a GPU's memory */
    frl_tensor storage;
    char *data;
    size_t size;
    bool is_host;
};

/* Gives a reference, or NULL for memory that this layer has not made. */
struct block *acl_find_block(const void *address);

/* Bytes in memory of any kind. */
struct range {
    struct block *block; /* a reference, or NULL */
    char *data;
};

aclError acl_find_range(const void *data, size_t bytes, struct range *out);
aclError acl_view_range(struct range range, frl_dtype dtype, const int64_t *shape, size_t rank,
                        frl_tensor *out);
aclError acl_view(const void *data, frl_dtype dtype, const int64_t *shape, size_t rank,
                  frl_tensor *out);
aclError acl_allocate(struct acl_device *device, size_t size, bool is_host, void **out);

/* The host's blocks stay, since the program may still read them. */
void acl_release_gpu_blocks(void);

#endif
