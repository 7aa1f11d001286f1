/* What many operators need: reading small inputs as arguments, and the commonest shape rules. */
#ifndef FRL_OPS_ARGUMENTS_H
#define FRL_OPS_ARGUMENTS_H

#include "ops/op.h"

/* Enough for a pair of numbers for each axis. */
struct small_ints {
    int count;
    int64_t items[2 * MAX_RANK];
};

/* In each of these, `what` names the argument in messages. */

/* An int32 or int64 input of rank 0 or 1. One that is left out gives an empty list. */
frl_status argument_ints(const struct view *input, const char *what, struct small_ints *out);

/* The same for an argument that older opsets give as an attribute: `attribute` if it was there
 * (its items are not NULL), or else the input. */
frl_status argument_ints_or(struct int_list attribute, const struct view *input, const char *what,
                            struct small_ints *out);

/* An input of one element of any real type. One that is left out leaves `*out` alone. */
frl_status argument_int(const struct view *input, const char *what, int64_t *out);
frl_status argument_real(const struct view *input, const char *what, double *out);

/* A list of axes as a bit for each. Negative ones count from the end, and none may repeat. */
frl_status argument_axes(const struct small_ints *axes, int rank, uint32_t *out);

frl_status argument_check_dtype(const struct view *input, uint64_t dtypes, const char *what);

/* A shape rule: output 0 has input 0's type and shape. */
frl_status op_shape_like_input(const struct op_call *call);

#endif
