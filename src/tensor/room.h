/* Tensors that can get longer along one axis where they lie, as a decoder's caches do. Such a
 * tensor is the start of a larger one, its owner, and has that one's strides. */
#ifndef FRL_TENSOR_ROOM_H
#define FRL_TENSOR_ROOM_H

#include "tensor/tensor.h"

/* Over the memory of a tensor on the host that is plain, or has room. Entries past that one's own
 * are as they lie, and must be within its room. */
frl_status tensor_with_length(struct tensor *tensor, int axis, int64_t length, struct tensor **out);

/* Moves a tensor that has room to larger memory, unless `length` entries fit. Then `*moved` is set.
 * On failure it is as it was, and a forked child sees it whole. */
frl_status tensor_reserve(struct tensor *tensor, int64_t length, bool *moved);

#endif
