/* The shapes of a batched matrix product. */
#include "ops/core/matmul.h"

static struct shape batch_of(const struct shape *operand)
{
    struct shape batch = *operand;

    batch.rank = (int)max64(operand->rank - 2, 0);
    return batch;
}

frl_status matmul_resolve(const struct shape *a, const struct shape *b, struct matmul_geometry *out)
{
    struct shape a_batch = batch_of(a);
    struct shape b_batch = batch_of(b);

    OP_CHECK(a->rank > 0 && b->rank > 0 && a->dims[a->rank - 1] == b->dims[b_batch.rank],
             "%s cannot be multiplied by %s", shape_format(a).text, shape_format(b).text);
    out->m = a->rank > 1 ? a->dims[a->rank - 2] : 1;
    out->n = b->rank > 1 ? b->dims[b->rank - 1] : 1;
    out->k = a->dims[a->rank - 1];
    FRL_TRY(shape_broadcast(&a_batch, &b_batch, &out->batch));
    out->output = out->batch;
    if (a->rank > 1)
        out->output.dims[out->output.rank++] = out->m;
    if (b->rank > 1)
        out->output.dims[out->output.rank++] = out->n;
    return FRL_OK;
}

static void add_batch(struct walk *walk, const struct shape *shape, const struct layout *layout)
{
    struct shape batch = batch_of(shape);
    struct layout own = layout ? *layout : layout_row_major(shape);

    walk_add(walk, &batch, &own);
}

struct walk matmul_batches(const struct matmul_geometry *geometry, const struct shape *a,
                           const struct layout *a_layout, const struct shape *b,
                           const struct layout *b_layout)
{
    struct walk walk = walk_start(&geometry->batch);
    struct layout output = layout_row_major(&geometry->output);

    walk_add(&walk, &geometry->batch, &output);
    add_batch(&walk, a, a_layout);
    add_batch(&walk, b, b_layout);
    walk_simplify(&walk);
    walk.shape.dims[walk.shape.rank++] = 1;
    return walk;
}
