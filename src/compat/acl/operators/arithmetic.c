/* The products, reductions and moves whose formulas depend on ranks or on lists. */
#include <math.h>
#include <string.h>

#include "compat/acl/operators/writer.h"

static aclError swap_last_axes(struct writer *w, const char *name, const char *settings)
{
    const int rank = input_named(w, name)->rank;
    int64_t order[MAX_RANK];

    if (!int_named(w, settings, 0))
        return ACL_SUCCESS;
    CHECK_INPUT(rank >= 2, "a vector cannot be transposed");
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    EMIT("%s = Transpose %s perm=%s", name, name, INTS(order, rank));
    return ACL_SUCCESS;
}

/* alpha a b + beta c. Where beta is 0, c may hold anything. */
aclError write_product(struct writer *w)
{
    const bool has_codes =
        input_named(w, "a")->dtype == FRL_INT8 && input_named(w, "b")->dtype == FRL_INT8;
    const int first = *w->call->op->inputs == 'c'; /* as in Addmm */

    CHECK_INPUT(!first || (input_named(w, "a")->rank == 2 && input_named(w, "b")->rank == 2),
                "the factors must have 2 axes");
    CHECK_INPUT(!input_named(w, "offset_w") && !int_named(w, "offset_x", 0),
                "offsets are not supported");
    if (has_codes)
        EMIT("a = Identity $%d; b = Identity $%d", first, first + 1);
    ACL_TRY(swap_last_axes(w, "a", "transpose_x1 adj_x1 transpose_a transA"));
    ACL_TRY(swap_last_axes(w, "b", "transpose_x2 adj_x2 transpose_b transB"));
    EMIT("y = %s a b", has_codes ? "MatMulInteger" : "MatMul");
    if (has_codes && w->dtype != FRL_INT8)
        EMIT("y = Cast y to=%d", w->dtype);
    if (input_named(w, "alpha"))
        EMIT("y = Mul y alpha");
    if (input_named(w, "c") && input_named(w, "beta"))
        EMIT("unused = Equal beta %s~beta; c = Mul c beta; c = Where unused beta c", NUMBER(0));
    if (input_named(w, "c"))
        EMIT("y = Add y c");
    return ACL_SUCCESS;
}

/* base ^ (scale x + shift), where a base of -1 is e. */
aclError write_exp(struct writer *w)
{
    const double base = real_named(w, "base", -1), rate = base == -1 ? 1 : log(base);
    const double scale = rate * real_named(w, "scale", 1), shift = rate * real_named(w, "shift", 0);

    CHECK_SETTING(base == -1 || base > 0, "\"base\" must be -1 or positive");
    if (scale != 1 || shift != 0)
        EMIT("x = Mul x %s~x; x = Add x %s~x", NUMBER(scale), NUMBER(shift));
    EMIT("y = Exp x");
    return ACL_SUCCESS;
}

aclError write_bias_add(struct writer *w)
{
    const int rank = input_named(w, "x")->rank;

    CHECK_INPUT(input_named(w, "bias")->rank == 1, "the bias must be a vector");
    if (rank > 2 && text_named(w, "data_format", "NHWC")[0] == 'N' &&
        text_named(w, "data_format", "NHWC")[1] == 'C')
        EMIT("bias = Unsqueeze bias %s", axes_between(w, 1, rank - 1));
    EMIT("y = Add x bias");
    return ACL_SUCCESS;
}

aclError write_softmax(struct writer *w)
{
    const struct numbers axes = ints_named(w, "axes dim");
    const char *list = INTS(axes.items, axes.count);

    if (input_named(w, "x")->rank == 0)
        EMIT("x = Unsqueeze x [0]");
    if (axes.count <= 1)
        EMIT("y = Softmax x axis=%" PRId64, axes.count ? axes.items[0] : -1);
    else
        EMIT("top = ReduceMax x %s; x = Sub x top; x = Exp x; sum = ReduceSum x %s; y = Div x sum",
             list, list);
    return ACL_SUCCESS;
}

aclError write_reduction(struct writer *w)
{
    const struct numbers axes = required_ints(w, "axes dims");
    const bool keeps_all =
        !(w->call->op->flags & ALL_AXES_IF_NONE) && int_named(w, "noop_with_empty_axes", 1);

    if (input_named(w, "x")->rank == 0 || (axes.count == 0 && keeps_all))
        EMIT("y = Identity x");
    else
        EMIT("y = %s x %s keepdims=%d", w->call->op->lines, INTS(axes.items, axes.count),
             int_named(w, "keep_dims keepDims", 0) != 0);
    return ACL_SUCCESS;
}

aclError write_transpose(struct writer *w)
{
    const struct numbers given = required_ints(w, "perm dims");
    const int rank = input_named(w, "x")->rank;
    int64_t order[MAX_RANK];

    CHECK_SETTING(given.count == (size_t)rank, "an order of %zu axes does not fit a tensor of %d",
                  given.count, rank);
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis_from(w, given.items[axis], rank);
    if (rank == 0)
        EMIT("y = Identity x");
    else
        EMIT("y = Transpose x perm=%s", INTS(order, rank));
    return ACL_SUCCESS;
}

/* A size of -1 takes the rest. */
aclError write_slice(struct writer *w)
{
    const struct numbers starts = required_ints(w, "offsets"), sizes = required_ints(w, "size");
    const struct operand_type *x = input_named(w, "x");
    int64_t ends[MAX_RANK];

    CHECK_SETTING(starts.count == (size_t)x->rank && sizes.count == starts.count,
                  "it needs an offset and a size for each of %d axes", x->rank);
    for (size_t axis = 0; axis < starts.count; axis++) {
        const int64_t start = starts.items[axis], size = sizes.items[axis];

        CHECK_SETTING(
            start >= 0 && start <= x->dims[axis] && size >= -1 && size <= x->dims[axis] - start,
            "%" PRId64 " elements from %" PRId64 " do not lie within the %" PRId64 " of axis %zu",
            size, start, x->dims[axis], axis);
        ends[axis] = size < 0 ? x->dims[axis] : start + size;
    }
    EMIT("y = Slice x %s %s", INTS(starts.items, starts.count), INTS(ends, starts.count));
    return ACL_SUCCESS;
}

/* Broadcasts x over the output. */
aclError write_fill(struct writer *w)
{
    const struct operand_type *output = &outputs_of(w->call)->type;

    EMIT("y = Expand x %s", INTS(output->dims, output->rank));
    return ACL_SUCCESS;
}
