/* Constants, which stay in their file, or stay a recipe, until someone needs their elements. */
#ifndef FRL_GRAPH_CONSTANT_H
#define FRL_GRAPH_CONSTANT_H

#include "base/files/file.h"
#include "tensor/tensor.h"

/* Up to this many elements a constant is always resident: shape rules and passes read those. */
enum {
    SMALL_CONSTANT = 1024
};

/* Owned by its module. At least one of `tensor`, `source` and `derive` is set while the model
 * loads. Afterwards only the tensors remain, and only for the constants that runs read. */
struct constant {
    struct view view;      /* its data is set while `tensor` is */
    struct tensor *tensor; /* resident on the host */
    struct tensor *device_tensor;
    bool wanted_on_host;

    /* The elements, little-endian and packed as in ONNX, at `offset`. */
    const struct source *source;
    uint64_t offset;

    /* Computes the elements from other constants; `cost` counts the nodes that this runs. */
    frl_status (*derive)(const struct constant *constant, struct tensor **out);
    const struct node *recipe;
    int cost;

    struct constant *next;
};

/* A reference to the elements. Unless the constant is resident, they go when that is dropped. */
frl_status constant_read(const struct constant *constant, struct tensor **out);

/* The same, with a half type as float32. After a failure `*tensor` may hold a reference. */
frl_status constant_read_computed(const struct constant *constant, struct tensor **tensor);

frl_status constant_make_resident(struct constant *constant);

/* Drops the host's copy. */
void constant_evict(struct constant *constant);

/* The bytes that `count` elements take in a file. */
uint64_t constant_stored_bytes(frl_dtype dtype, int64_t count);

/* Spreads the packed elements at the start of `view`'s data to one a byte, in place. */
void constant_unpack(const struct view *view);

#endif
