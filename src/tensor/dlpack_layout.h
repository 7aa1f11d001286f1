/* DLPack's structs, whose layout is fixed within a major version. */
#ifndef FRL_TENSOR_DLPACK_LAYOUT_H
#define FRL_TENSOR_DLPACK_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

enum {
    DL_MAJOR = 1,
    DL_READ_ONLY = 1,
    DL_COPIED = 2
};
enum {
    DL_CPU = 1,
    DL_CUDA = 2,
    DL_CUDA_HOST = 3
};
enum {
    DL_INT,
    DL_UINT,
    DL_FLOAT,
    DL_BFLOAT = 4,
    DL_COMPLEX,
    DL_BOOL
};

struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
};

struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    struct dl_tensor tensor;
};

/* What frl_tensor_to_dlpack's result is the start of. */
struct dlpack_export {
    struct DLManagedTensorVersioned managed;
    bool on_any_stream; /* its consumer works on another stream than the GPU's default one */
};

/* From before version 1. */
struct DLManagedTensor {
    struct dl_tensor tensor;
    void *manager;
    void (*deleter)(struct DLManagedTensor *self);
};

#endif
