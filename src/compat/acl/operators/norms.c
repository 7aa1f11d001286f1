/* Norms. Their statistics are separate nodes in float32, which go unless an output wants them. */
#include <string.h>

#include "compat/acl/operators/writer.h"

static const char *epsilon_of(struct writer *w, double otherwise)
{
    return NUMBER(real_named(w, "epsilon eps", otherwise));
}

/* Defines `mean`, `variance` and `inverse`, the reciprocal of the deviation. */
static void write_statistics(struct writer *w, const char *axes, const char *epsilon, bool centres)
{
    EMIT("wide = Cast x to=%d", w->dtype == FRL_FLOAT64 ? FRL_FLOAT64 : FRL_FLOAT32);
    if (centres)
        EMIT("mean = ReduceMean wide %s; wide = Sub wide mean", axes);
    EMIT("square = Mul wide wide; variance = ReduceMean square %s", axes);
    EMIT("inverse = Add variance %s~wide; inverse = Sqrt inverse; inverse = Reciprocal inverse",
         epsilon);
}

/* An input that is left out becomes `value`, in the shape `dims`. */
static void supply(struct writer *w, const char *name, double value, const int64_t *dims,
                   size_t rank)
{
    if (!input_named(w, name))
        EMIT("%s = Cast %d to=%d; %s = Expand %s %s", name, (int)value, w->dtype, name, name,
             INTS(dims, rank));
}

static aclError check_trailing(struct writer *w, struct numbers sizes)
{
    const struct operand_type *x = input_named(w, "x");

    CHECK_INPUT(sizes.count >= 1 && sizes.count <= (size_t)x->rank &&
                    memcmp(sizes.items, x->dims + x->rank - sizes.count,
                           sizes.count * sizeof *x->dims) == 0,
                "the input's last axes do not have the normalized shape");
    return ACL_SUCCESS;
}

/* The third result is the detail. */
aclError write_layer_norm(struct writer *w)
{
    const struct operand_type *x = input_named(w, "x");
    const struct numbers sizes = ints_named(w, "normalizedShape");
    const char *epsilon = epsilon_of(w, 1e-7);

    if (sizes.items)
        ACL_TRY(check_trailing(w, sizes));
    const int first = sizes.items ? x->rank - (int)sizes.count
                                  : axis_from(w, int_named(w, "begin_norm_axis", 0), x->rank);

    supply(w, "gamma", 1, x->dims + first, (size_t)(x->rank - first));
    EMIT("y = LayerNormalization x gamma beta axis=%d epsilon=%s", first, epsilon);
    write_statistics(w, axes_between(w, first, x->rank), epsilon, true);
    EMIT("y1 = Identity mean; y2 = Identity %s", w->call->op->lines);
    return ACL_SUCCESS;
}

aclError write_rms_norm(struct writer *w)
{
    const struct operand_type *x = input_named(w, "x"), *gamma = input_named(w, "gamma");
    const char *epsilon = epsilon_of(w, 1e-6);

    ACL_TRY(check_trailing(w, (struct numbers){gamma->dims, (size_t)gamma->rank}));
    EMIT("y = RMSNormalization x gamma axis=%d epsilon=%s", -gamma->rank, epsilon);
    write_statistics(w, axes_between(w, x->rank - gamma->rank, x->rank), epsilon, false);
    EMIT("y1 = Identity inverse");
    return ACL_SUCCESS;
}

/* In training the results after y are the batch's mean and inverse deviation, and then the running
 * statistics, whose variance is unbiased. */
static void write_training(struct writer *w, const char *epsilon, int64_t channels)
{
    const struct view x = view_of_type(input_named(w, "x"));
    const int64_t terms = shape_count(&x.shape) / max64(channels, 1);
    const double momentum = real_named(w, "momentum", 0.1);
    const char *kept = NUMBER(1 - momentum);
    int64_t axes[MAX_RANK] = {0};

    for (int axis = 2; axis < x.shape.rank; axis++)
        axes[axis - 1] = axis;
    write_statistics(w, INTS(axes, x.shape.rank - 1), epsilon, true);
    EMIT("y1 = Reshape mean [-1]; y2 = Reshape inverse [-1]; variance = Reshape variance [-1]");
    EMIT("old = Mul running_mean %s~x; new = Mul y1 %s~x; y3 = Add old new", kept,
         NUMBER(momentum));
    EMIT("old = Mul running_variance %s~x; new = Mul variance %s~x; y4 = Add old new", kept,
         NUMBER(momentum * (double)terms / (double)max64(terms - 1, 1)));
    EMIT("running_mean = Identity y1; running_variance = Identity variance");
}

aclError write_batch_norm(struct writer *w)
{
    const struct operand_type *x = input_named(w, "x");
    const bool is_last = is_channels_last(w, x, "NCHW");
    const char *epsilon = epsilon_of(w, 1e-5);

    CHECK_INPUT(x->rank >= 2, "the input needs a batch and channels");
    const int64_t *channels = &x->dims[is_last ? x->rank - 1 : 1];

    supply(w, "scale", 1, channels, 1);
    supply(w, "offset", 0, channels, 1);
    supply(w, "running_mean", 0, channels, 1);
    supply(w, "running_variance", 1, channels, 1);
    if (is_last)
        move_channels(w, "x", x->rank, false);
    if (int_named(w, "training", 0))
        write_training(w, epsilon, *channels);
    EMIT("y = BatchNormalization x scale offset running_mean running_variance epsilon=%s", epsilon);
    if (is_last)
        move_channels(w, "y", x->rank, true);
    return ACL_SUCCESS;
}
