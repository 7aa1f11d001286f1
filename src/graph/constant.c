/* Reading constants on demand. */
#include "graph/constant.h"

#include "base/threads/load_pool.h"

uint64_t constant_stored_bytes(frl_dtype dtype, int64_t count)
{
    return (uint64_t)ceil_div(count * dtype_bits(dtype), 8);
}

void constant_unpack(const struct view *view)
{
    int bits = dtype_bits(view->dtype);
    uint8_t *bytes = view->data;

    /* Backwards, so that no byte is overwritten before its last element is taken out. */
    for (int64_t i = shape_count(&view->shape) - 1; bits < 8 && i >= 0; i--) {
        int64_t first_bit = i * bits;
        unsigned pair = bytes[first_bit / 8] | (unsigned)bytes[(first_bit + bits - 1) / 8] << 8;

        bytes[i] = (uint8_t)(pair >> first_bit % 8 & ((1U << bits) - 1));
    }
}

frl_status constant_read(const struct constant *constant, struct tensor **out)
{
    FRL_AUTO(tensor) *tensor = NULL;
    const struct view *view = &constant->view;

    if (constant->tensor) {
        *out = object_retain(constant->tensor);
        return FRL_OK;
    }
    if (constant->derive)
        return constant->derive(constant, out);
    FRL_CHECK(constant->source, FRL_INTERNAL, "a constant was read after its file was closed");
    FRL_TRY(tensor_create(view->dtype, &view->shape, &tensor));
    FRL_TRY(source_read(constant->source, constant->offset,
                        constant_stored_bytes(view->dtype, shape_count(&view->shape)),
                        tensor->view.data));
    constant_unpack(&tensor->view);
    *out = FRL_MOVE(tensor);
    return FRL_OK;
}

struct widening {
    const struct view *from;
    float *to;
    int64_t pieces;
};

static void widen_piece(const void *context, int64_t index, int worker)
{
    const struct widening *widening = context;
    const struct view *from = widening->from;
    const int64_t count = shape_count(&from->shape);
    const int64_t first = share_start(count, widening->pieces, index);

    dtype_convert(FRL_FLOAT32, widening->to + first, from->dtype,
                  (const uint16_t *)from->data + first,
                  share_start(count, widening->pieces, index + 1) - first);
}

frl_status constant_read_computed(const struct constant *constant, struct tensor **tensor)
{
    FRL_TRY(constant_read(constant, tensor));
    const struct view *view = &(*tensor)->view;
    struct tensor *wide = NULL;

    if (dtype_computed(view->dtype) == view->dtype)
        return FRL_OK;
    FRL_TRY(tensor_create(FRL_FLOAT32, &view->shape, &wide));
    struct pool *pool = load_pool(view_bytes(view));
    const struct widening widening = {view, wide->view.data, pool_threads(pool)};

    pool_for(pool, widening.pieces, widen_piece, &widening);
    object_drop(*tensor);
    *tensor = wide;
    return FRL_OK;
}

frl_status constant_make_resident(struct constant *constant)
{
    if (!constant->tensor)
        FRL_TRY(constant_read(constant, &constant->tensor));
    constant->view.data = constant->tensor->view.data;
    constant->cost = 0;
    return FRL_OK;
}

void constant_evict(struct constant *constant)
{
    object_drop(FRL_MOVE(constant->tensor));
    constant->view.data = NULL;
}
