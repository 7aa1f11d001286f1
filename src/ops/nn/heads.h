/* Tensors of attention heads: [batch, heads, length, size], or [batch, length, heads * size]. */
#ifndef FRL_OPS_NN_HEADS_H
#define FRL_OPS_NN_HEADS_H

#include "ops/op.h"

struct heads {
    int64_t batch, count, length, size;
    bool packed; /* of rank 3 */
};

/* `count` is the attribute that gives the number of heads, or 0 if it is not there. */
frl_status heads_resolve(const struct shape *shape, int64_t count, const char *what,
                         struct heads *out);

/* The heads must be few enough for count * size not to overflow. */
struct shape heads_shape(const struct heads *heads);

/* Where one head's vector for one token starts. */
static inline int64_t heads_offset(const struct heads *heads, int64_t item, int64_t head,
                                   int64_t token)
{
    if (heads->packed)
        return ((item * heads->length + token) * heads->count + head) * heads->size;
    return ((item * heads->count + head) * heads->length + token) * heads->size;
}

#endif
