/* Holding the caller's memory, and staging a GPU's through the host. */
#include "compat/media/surface.h"

frl_status span_hold(const void *data, size_t size, struct span *out)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    FRL_CHECK(data, MEDIA_NULL, "the address is NULL");
    FRL_CHECK(size > 0, FRL_INVALID_ARGUMENT, "the size is 0");
    const frl_status status = ACL_MEDIA.view_block(data, size, &out->view);

    FRL_TRY(status == FRL_INVALID_ARGUMENT ? MEDIA_BAD_ADDRESS : status);
    FRL_TRY(frl_tensor_get_info(out->view, &info));
    out->data = info.data;
    out->size = size;
    out->is_on_gpu = info.device_type != FRL_DEVICE_CPU;
    return FRL_OK;
}

void span_release(struct span *span)
{
    frl_tensor_release(span->staged);
    frl_tensor_release(span->view);
    span->staged = span->view = (frl_tensor){0};
}

frl_status span_open(struct span *span, uint8_t **out)
{
    const int64_t shape = (int64_t)span->size;
    void *data = span->data;

    if (span->is_on_gpu) {
        FRL_TRY(frl_tensor_create((frl_device){0}, FRL_UINT8, &shape, 1, &span->staged));
        FRL_TRY(frl_tensor_copy(span->view, span->staged));
        FRL_TRY(frl_tensor_data(span->staged, &data));
    }
    *out = data;
    return FRL_OK;
}

frl_status span_commit(struct span *span)
{
    return span->is_on_gpu ? frl_tensor_copy(span->staged, span->view) : FRL_OK;
}
