/* Copying and filling memory, at once or on a stream. */
#include <string.h>

#include "compat/acl/runtime/memory.h"
#include "compat/acl/runtime/stream.h"

struct rows {
    const void *data;
    size_t pitch;
};

/* With no source, it fills. */
struct request {
    struct rows to, from;
    size_t width, height;
    int32_t value;
};

struct transfer {
    struct acl_job job;
    struct request request;
    struct range to, from;
};

static void transfer_destroy(struct object *object)
{
    object_drop(((struct transfer *)object)->to.block);
    object_drop(((struct transfer *)object)->from.block);
    memory_free(object);
}

static bool is_on_gpu(struct range range)
{
    return range.block && range.block->device;
}

static aclError copy_row(struct range to, struct range from, size_t bytes)
{
    SCOPED_TENSOR source = {0};
    SCOPED_TENSOR destination = {0};
    const int64_t shape = (int64_t)bytes;

    if (!is_on_gpu(to) && !is_on_gpu(from)) {
        memmove(to.data, from.data, bytes);
        return ACL_SUCCESS;
    }
    ACL_TRY(acl_view_range(from, FRL_UINT8, &shape, 1, &source));
    ACL_TRY(acl_view_range(to, FRL_UINT8, &shape, 1, &destination));
    return acl_from(frl_tensor_copy(source, destination));
}

static aclError fill(struct range to, int32_t value, size_t bytes)
{
    FRL_BUFFER(char) *pattern = NULL;

    if (is_on_gpu(to))
        ACL_TRY_CORE(MEMORY_NEW(pattern, bytes));
    memset(pattern ? pattern : to.data, value, bytes);
    return pattern ? copy_row(to, (struct range){NULL, pattern}, bytes) : ACL_SUCCESS;
}

static aclError execute(struct acl_job *job)
{
    const struct transfer *own = (struct transfer *)job;
    const struct request *request = &own->request;

    if (!own->from.data)
        return fill(own->to, request->value, request->width);
    for (size_t row = 0; row < request->height; row++)
        ACL_TRY(
            copy_row((struct range){own->to.block, own->to.data + row * request->to.pitch},
                     (struct range){own->from.block, own->from.data + row * request->from.pitch},
                     request->width));
    return ACL_SUCCESS;
}

static aclError find_rows(const struct request *request, struct rows rows, struct range *out)
{
    size_t extent = 0;

    ACL_CHECK(request->width <= rows.pitch, ACL_ERROR_RT_PARAM_INVALID,
              "%zu bytes do not fit in %zu", request->width, rows.pitch);
    ACL_CHECK(!__builtin_mul_overflow(request->height - 1, rows.pitch, &extent) &&
                  !__builtin_add_overflow(extent, request->width, &extent),
              ACL_ERROR_RT_PARAM_INVALID, "no memory has %zu rows of %zu bytes", request->height,
              rows.pitch);
    return acl_find_range(rows.data, extent, out);
}

/* Runs it at once if `stream` is NULL. */
static aclError transfer(struct request request, const aclrtStream *stream)
{
    FRL_AUTO(transfer) *own = NULL;
    FRL_AUTO(acl_stream) *queue = NULL;

    if (request.width == 0 || request.height == 0)
        return ACL_SUCCESS;
    ACL_TRY_CORE(MEMORY_NEW(own, 1));
    *own = (struct transfer){{.execute = execute}, request};
    object_init(&own->job.object, transfer_destroy);
    ACL_TRY(find_rows(&request, request.to, &own->to));
    if (request.from.data)
        ACL_TRY(find_rows(&request, request.from, &own->from));
    if (!stream)
        return execute(&own->job);
    /* Programs count on ordinary host memory being done with when the call returns. */
    const bool waits = !own->to.block || (request.from.data && !own->from.block);

    ACL_TRY(acl_stream_retain(*stream, &queue));
    return waits ? acl_run_after_queued(queue, &own->job) : acl_submit(queue, &own->job);
}

static aclError copy(struct request request, aclrtMemcpyKind kind, const aclrtStream *stream)
{
    if (request.width == 0 || request.height == 0)
        return ACL_SUCCESS;
    ACL_CHECK(request.from.data, ACL_ERROR_INVALID_PARAM, "`src` is NULL");
    ACL_CHECK((unsigned)kind <= ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE, ACL_ERROR_INVALID_PARAM,
              "a copy cannot be of kind %d", kind);
    return transfer(request, stream);
}

aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count, aclrtMemcpyKind kind)
{
    return copy((struct request){{dst, destMax}, {src, count}, count, 1}, kind, NULL);
}

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream)
{
    return copy((struct request){{dst, destMax}, {src, count}, count, 1}, kind, &stream);
}

aclError aclrtMemcpy2d(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                       size_t height, aclrtMemcpyKind kind)
{
    return copy((struct request){{dst, dpitch}, {src, spitch}, width, height}, kind, NULL);
}

aclError aclrtMemcpy2dAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                            size_t height, aclrtMemcpyKind kind, aclrtStream stream)
{
    return copy((struct request){{dst, dpitch}, {src, spitch}, width, height}, kind, &stream);
}

aclError aclrtMemset(void *pointer, size_t maxCount, int32_t value, size_t count)
{
    return transfer(
        (struct request){
            .to = {pointer, maxCount}, .from = {0}, .width = count, .height = 1, .value = value},
        NULL);
}

aclError aclrtMemsetAsync(void *pointer, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream)
{
    return transfer(
        (struct request){
            .to = {pointer, maxCount}, .from = {0}, .width = count, .height = 1, .value = value},
        &stream);
}
