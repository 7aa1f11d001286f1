/* The private operators that fill GroupQueryAttention's caches. */
#ifndef FRL_OPS_CONTRIB_CACHE_H
#define FRL_OPS_CONTRIB_CACHE_H

#include "ops/op.h"

/* TokenPositions(seqlens_k, total length, query): where the new tokens go, as [batch, length]; and
 * how many tokens each item then has. */
extern const struct op op_token_positions;

/* AppendCache(new, positions, total length, past): the past up to the first position, the new
 * tokens, and then zeros; or, in place, whatever was there. */
extern const struct op op_append_cache;

enum {
    APPEND_NEW,
    APPEND_POSITIONS,
    APPEND_TOTAL,
    APPEND_PAST
};

/* That a cache of `length` has the tokens that come before the new ones. */
frl_status cache_check_past(int64_t tokens, int64_t length);

#endif
