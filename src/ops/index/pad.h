/* Pad: inputs data, and from opset 11 pads, the constant value and (from 18) axes. */
#ifndef FRL_OPS_INDEX_PAD_H
#define FRL_OPS_INDEX_PAD_H

#include "ops/op.h"

enum pad_mode {
    PAD_CONSTANT,
    PAD_REFLECT,
    PAD_EDGE,
    PAD_WRAP
};

struct pad_params {
    int mode; /* an enum pad_mode */
    /* Before opset 11. */
    struct int_list pads;
    float value;
};

/* What each axis gains at its ends. A negative amount crops, and cropping comes first. */
struct pad_amounts {
    int64_t before[MAX_RANK];
    int64_t after[MAX_RANK];
};

/* Reads the elements of inputs 1 and 3. */
frl_status pad_resolve(const struct op_call *call, struct pad_amounts *out);

/* How much of an axis is left after cropping. */
static inline int64_t pad_kept_size(const struct pad_amounts *amounts, const struct shape *input,
                                    int axis)
{
    return input->dims[axis] + min64(amounts->before[axis], 0) + min64(amounts->after[axis], 0);
}

/* Which of `size` elements the one at `position`, inside or outside them, repeats. */
int64_t pad_border_source(int mode, int64_t position, int64_t size);

#endif
