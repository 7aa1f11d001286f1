/* The private operators with which Einsum's expansion rearranges axes that it has not seen. */
#ifndef FRL_OPS_REDUCE_EINSUM_VIEWS_H
#define FRL_OPS_REDUCE_EINSUM_VIEWS_H

#include "ops/op.h"

/* EinsumView: input 0 with the axes of its `equation`'s output, which sums nothing. An optional
 * second input is checked against the first, and lends its sizes to axes of size 1.
 *
 * EinsumRegroup: replaces `count` axes, which end `after` axes before the last, with a single one.
 * A negative count means all up to there. With a second input, it replaces one axis with `count` of
 * that input's, which end `like_after` before its last. */
extern const struct op op_einsum_view, op_einsum_regroup;

#endif
