/* This layer's contexts, memory and streams, as libacl_dvpp sees them. */
#include "compat/acl/runtime/memory.h"
#include "compat/acl/runtime/stream.h"

static void (*_Atomic at_finalize)(void);

static void call_at_finalize(void (*function)(void))
{
    at_finalize = function;
}

void acl_release_media(void)
{
    void (*function)(void) = at_finalize;

    if (function)
        function();
}

static int32_t current_device(void)
{
    int32_t id = -1;

    return acl_has_context() && aclrtGetDevice(&id) == ACL_SUCCESS ? id : -1;
}

static aclError allocate_on_host(size_t size, void **out)
{
    return acl_allocate(NULL, size, true, out);
}

static frl_status view_block(const void *data, size_t size, frl_tensor *out)
{
    FRL_AUTO(block) *block = acl_find_block(data);
    const int64_t shape = (int64_t)size;

    FRL_CHECK(block, FRL_INVALID_ARGUMENT,
              "the memory at %p has been freed, or is not from hi_mpi_dvpp_malloc, acldvppMalloc "
              "or aclrtMalloc",
              data);
    FRL_CHECK(size <= (size_t)(block->data + block->size - (const char *)data),
              FRL_INVALID_ARGUMENT, "%zu bytes at %p pass the end of their memory", size, data);
    return acl_view_range((struct range){block, (char *)data}, FRL_UINT8, &shape, 1, out)
               ? FRL_OUT_OF_MEMORY
               : FRL_OK;
}

struct media_job {
    struct acl_job job;
    aclError (*work)(void *object);
    void *object;
};

static aclError run_media_job(struct acl_job *job)
{
    return ((struct media_job *)job)->work(((struct media_job *)job)->object);
}

static void media_job_destroy(struct object *object)
{
    object_drop(((struct media_job *)object)->object);
    memory_free(object);
}

static aclError submit(aclrtStream stream, aclError (*work)(void *object), void *object)
{
    FRL_AUTO(acl_stream) *queue = NULL;
    FRL_AUTO(media_job) *job = NULL;

    ACL_TRY(acl_stream_retain(stream, &queue));
    ACL_TRY_CORE(MEMORY_NEW(job, 1));
    *job = (struct media_job){{.execute = run_media_job}, work, object_retain(object)};
    object_init(&job->job.object, media_job_destroy);
    return acl_submit(queue, &job->job);
}

const struct media_services acl_media_services = {.current_device = current_device,
                                                  .call_at_finalize = call_at_finalize,
                                                  .allocate_on_host = allocate_on_host,
                                                  .view_block = view_block,
                                                  .submit = submit,
                                                  .open_mailbox = acl_open_mailbox,
                                                  .create_letter = acl_create_letter,
                                                  .post = acl_post,
                                                  .await_letters = acl_await_letters,
                                                  .close_mailbox = acl_close_mailbox};
