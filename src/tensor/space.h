/* A memory space other than the host's: an accelerator's. */
#ifndef FRL_TENSOR_SPACE_H
#define FRL_TENSOR_SPACE_H

#include <ferrule/device.h>

#include "base/object.h"
#include "tensor/walk.h"

enum transfer_direction {
    HOST_TO_DEVICE,
    DEVICE_TO_HOST
};

/* Reference-counted; whatever holds its memory keeps it alive. Any thread may call these, and each
 * returns when its work is done. Freeing always succeeds, also after exit or fork. */
struct space {
    struct object object;
    frl_device_type type;
    int ordinal;
    /* With `staging`, host memory that the device copies at full speed. */
    frl_status (*allocate)(struct space *space, size_t bytes, bool staging, void **out);
    void (*free)(struct space *space, void *data, size_t bytes, bool staging);
    frl_status (*clear)(struct space *space, void *data, size_t bytes);
    frl_status (*transfer)(struct space *space, enum transfer_direction direction,
                           void *destination, const void *source, size_t bytes);
    /* walk_copy, within the device. */
    frl_status (*copy)(struct space *space, const struct walk *walk, size_t element_size,
                       void *destination, const void *source);
    /* Checks that the caller's memory is this device's, and waits for its default stream. */
    frl_status (*adopt)(struct space *space, const void *data);
    /* Waits for what another library has queued on the default stream, or on any. */
    void (*reclaim)(struct space *space, bool from_any_stream);
};

/* Whether each can address the other's memory. NULL is the host. */
static inline bool space_equal(const struct space *a, const struct space *b)
{
    return a == b || (a && b && a->type == b->type && a->ordinal == b->ordinal);
}

#endif
