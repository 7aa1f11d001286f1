/* Blocks of memory, and finding the one that an address lies in. */
#include "compat/acl/runtime/memory.h"
#include "compat/acl/base/list.h"
#include "compat/acl/runtime/tensor_desc.h"

/* As on most chips, where programs overrun by a little and never learn of it. */
enum {
    PADDING = 32
};

/* In the order of their addresses, which CUDA keeps apart from the host's. */
static struct {
    struct mutex mutex;
    struct whole_list list; /* of references */
} blocks;

static struct block *block_at(size_t position)
{
    return ((struct block **)blocks.list.items)[position];
}

/* How many blocks begin at or before `address`. */
static size_t count_up_to(const void *address)
{
    size_t low = 0, high = blocks.list.count;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if ((uintptr_t)block_at(middle)->data <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct block *acl_find_block(const void *address)
{
    MUTEX_SCOPE(&blocks.mutex);
    const size_t before = count_up_to(address);
    struct block *block = before ? block_at(before - 1) : NULL;

    return block && (uintptr_t)address - (uintptr_t)block->data < block->size ? object_retain(block)
                                                                              : NULL;
}

static frl_status enter(struct block *block)
{
    MUTEX_SCOPE(&blocks.mutex);

    FRL_TRY(whole_list_insert(&blocks.list, count_up_to(block->data), &block, sizeof(void *)));
    object_retain(block);
    return FRL_OK;
}

static struct block *remove_at(size_t position)
{
    struct block *block = block_at(position);

    whole_list_remove(&blocks.list, position, sizeof(void *));
    return block;
}

static void block_destroy(struct object *object)
{
    frl_tensor_release(((struct block *)object)->storage);
    object_drop(((struct block *)object)->device);
    memory_free(object);
}

aclError acl_allocate(struct acl_device *device, size_t size, bool is_host, void **out)
{
    FRL_AUTO(block) *block = NULL;
    const frl_device core = device && device->is_gpu ? device->core : (frl_device){0};
    void *start = NULL;

    ACL_CHECK(size <= INT64_MAX / 2, ACL_ERROR_RT_MEMORY_ALLOCATION,
              "there is no room for %zu bytes", size);
    ACL_TRY_CORE(MEMORY_NEW(block, 1));
    object_init(&block->object, block_destroy);
    block->device = device && device->is_gpu && !is_host ? object_retain(device) : NULL;
    block->size = (size_t)round_up((int64_t)size, PADDING) + PADDING;
    block->is_host = is_host;
    const int64_t bytes = (int64_t)block->size + MEMORY_ALIGNMENT;

    if ((is_host ? frl_tensor_create_staging : frl_tensor_create)(core, FRL_UINT8, &bytes, 1,
                                                                  &block->storage) != FRL_OK)
        return acl_note(ACL_ERROR_RT_MEMORY_ALLOCATION);
    ACL_TRY_CORE(frl_tensor_data(block->storage, &start));
    block->data = (char *)start + -(uintptr_t)start % MEMORY_ALIGNMENT;
    ACL_TRY_CORE(enter(block));
    *out = block->data;
    return ACL_SUCCESS;
}

static aclError allocate_here(void **pointer, size_t size, bool is_host)
{
    FRL_AUTO(context) *context = NULL;

    ACL_CHECK(pointer, ACL_ERROR_INVALID_PARAM, "`pointer` is NULL");
    ACL_CHECK(size > 0, ACL_ERROR_INVALID_PARAM, "0 bytes cannot be allocated");
    if (!is_host || acl_has_context())
        ACL_TRY(acl_current_context(&context));
    return acl_allocate(context ? context->device : NULL, size, is_host, pointer);
}

aclError aclrtMalloc(void **pointer, size_t size, aclrtMemMallocPolicy policy)
{
    return allocate_here(pointer, size, false);
}

aclError aclrtMallocAlign32(void **pointer, size_t size, aclrtMemMallocPolicy policy)
{
    return allocate_here(pointer, size, false);
}

aclError aclrtMallocCached(void **pointer, size_t size, aclrtMemMallocPolicy policy)
{
    return allocate_here(pointer, size, false);
}

aclError aclrtMallocHost(void **pointer, size_t size)
{
    return allocate_here(pointer, size, true);
}

static struct block *take_out(const void *pointer, bool is_host)
{
    MUTEX_SCOPE(&blocks.mutex);
    const size_t before = count_up_to(pointer);
    const struct block *block = before ? block_at(before - 1) : NULL;

    return block && block->data == pointer && block->is_host == is_host ? remove_at(before - 1)
                                                                        : NULL;
}

static aclError free_block(void *pointer, bool is_host)
{
    ACL_REQUIRE(pointer);
    FRL_AUTO(block) *block = take_out(pointer, is_host);

    ACL_CHECK(block, ACL_ERROR_RT_MEMORY_FREE, "%p has been freed, or is not from %s", pointer,
              is_host ? "aclrtMallocHost" : "aclrtMalloc");
    return ACL_SUCCESS;
}

aclError aclrtFree(void *pointer)
{
    return free_block(pointer, false);
}

aclError aclrtFreeHost(void *pointer)
{
    return free_block(pointer, true);
}

void acl_release_gpu_blocks(void)
{
    MUTEX_SCOPE(&blocks.mutex);

    for (size_t i = blocks.list.count; i-- > 0;) {
        if (block_at(i)->device)
            object_drop(remove_at(i));
    }
}

aclError acl_find_range(const void *data, size_t bytes, struct range *out)
{
    FRL_AUTO(block) *block = acl_find_block(data);
    const size_t room =
        block ? (size_t)(block->data + block->size - (const char *)data) : SIZE_MAX / 2;

    ACL_CHECK(data || bytes == 0, ACL_ERROR_INVALID_PARAM, "the address of %zu bytes is NULL",
              bytes);
    ACL_CHECK(bytes <= room, ACL_ERROR_RT_PARAM_INVALID,
              "%zu bytes at %p pass the end of their memory", bytes, data);
    *out = (struct range){FRL_MOVE(block), (char *)data};
    return ACL_SUCCESS;
}

aclError acl_view_range(struct range range, frl_dtype dtype, const int64_t *shape, size_t rank,
                        frl_tensor *out)
{
    const frl_import_options options = {
        sizeof options, .release = object_drop, .release_context = object_retain(range.block),
        .device = range.block && range.block->device ? range.block->device->core : (frl_device){0}};
    const frl_status status = frl_tensor_import(dtype, shape, rank, range.data, &options, out);

    if (status != FRL_OK)
        object_drop(range.block);
    return acl_from(status);
}

aclError acl_view(const void *data, frl_dtype dtype, const int64_t *shape, size_t rank,
                  frl_tensor *out)
{
    struct range range;

    ACL_TRY(acl_find_range(data, acl_product(shape, rank, frl_dtype_size(dtype)), &range));
    FRL_AUTO(block) *block = range.block;

    return acl_view_range(range, dtype, shape, rank, out);
}
