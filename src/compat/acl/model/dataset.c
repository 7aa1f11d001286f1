/* Data buffers, and the datasets that list them. */
#include <string.h>

#include "compat/acl/base/list.h"
#include "compat/acl/model/dataset.h"
#include "compat/acl/runtime/tensor_desc.h"

struct contents {
    void *data;
    size_t size;
    bool is_in_block;
};

struct data_buffer {
    struct object object;
    struct contents contents; /* under the lock of the buffer's address */
};

struct dataset {
    struct object object;
    struct mutex mutex;
    struct whole_list list; /* of struct dataset_item */
    _Atomic size_t preset;
};

static const struct handle_kind buffer_kind = {.name = "data buffer", .tag = TAG_ACL_BUFFER};
static const struct handle_kind dataset_kind = {.name = "dataset", .tag = TAG_ACL_DATASET};

static bool is_in_block(const void *data)
{
    FRL_AUTO(block) *block = acl_find_block(data);

    return block;
}

aclDataBuffer *aclCreateDataBuffer(void *data, size_t size)
{
    FRL_AUTO(data_buffer) *buffer = NULL;
    uint64_t id = 0;

    if (acl_from(MEMORY_NEW(buffer, 1)))
        return NULL;
    object_init(&buffer->object, object_free);
    buffer->contents = (struct contents){data, size, is_in_block(data)};
    acl_from(handle_create(&buffer_kind, buffer, &id));
    return pointer_of(id);
}

aclError aclDestroyDataBuffer(const aclDataBuffer *buffer)
{
    return acl_release(&buffer_kind, buffer);
}

aclError aclUpdateDataBuffer(aclDataBuffer *buffer, void *data, size_t size)
{
    FRL_PINNED(data_buffer) *own = NULL;
    const struct contents contents = {data, size, is_in_block(data)};

    ACL_TRY(acl_pin(&buffer_kind, buffer, &own));
    LOCK_SCOPE(own);
    own->contents = contents;
    return ACL_SUCCESS;
}

static aclError read_contents(const aclDataBuffer *buffer, struct contents *out)
{
    FRL_PINNED(data_buffer) *own = NULL;

    ACL_TRY(acl_pin(&buffer_kind, buffer, &own));
    LOCK_SCOPE(own);
    *out = own->contents;
    return ACL_SUCCESS;
}

aclError acl_buffer_range(const aclDataBuffer *buffer, struct range *out, size_t *size)
{
    struct contents contents;

    ACL_TRY(read_contents(buffer, &contents));
    ACL_TRY(acl_find_range(contents.data, contents.size, out));
    ACL_CHECK(out->block || !contents.is_in_block, ACL_ERROR_INVALID_PARAM,
              "a data buffer's memory, at %p, has been freed", contents.data);
    *size = contents.size;
    return ACL_SUCCESS;
}

void *aclGetDataBufferAddr(const aclDataBuffer *buffer)
{
    struct contents contents;

    return read_contents(buffer, &contents) ? NULL : contents.data;
}

size_t aclGetDataBufferSizeV2(const aclDataBuffer *buffer)
{
    struct contents contents;

    return read_contents(buffer, &contents) ? 0 : contents.size;
}

uint32_t aclGetDataBufferSize(const aclDataBuffer *buffer)
{
    return (uint32_t)aclGetDataBufferSizeV2(buffer);
}

static struct dataset_item *item_at(const struct dataset *dataset, size_t index)
{
    return (struct dataset_item *)dataset->list.items + index;
}

static void dataset_destroy(struct object *object)
{
    struct dataset *dataset = (struct dataset *)object;

    for (size_t i = 0; i < dataset->list.count; i++)
        handle_release(&tensor_desc_kind, id_of(item_at(dataset, i)->desc));
    memory_free(dataset->list.items);
    memory_free(dataset);
}

aclmdlDataset *aclmdlCreateDataset(void)
{
    FRL_AUTO(dataset) *dataset = NULL;
    uint64_t id = 0;

    if (acl_from(MEMORY_NEW(dataset, 1)))
        return NULL;
    object_init(&dataset->object, dataset_destroy);
    dataset->preset = SIZE_MAX;
    acl_from(handle_create(&dataset_kind, dataset, &id));
    return pointer_of(id);
}

aclError aclmdlDestroyDataset(const aclmdlDataset *dataset)
{
    return acl_release(&dataset_kind, dataset);
}

aclError aclmdlAddDatasetBuffer(aclmdlDataset *dataset, aclDataBuffer *buffer)
{
    FRL_PINNED(dataset) *own = NULL;
    FRL_PINNED(data_buffer) *checked = NULL;

    ACL_TRY(acl_pin(&dataset_kind, dataset, &own));
    ACL_TRY(acl_pin(&buffer_kind, buffer, &checked));
    MUTEX_SCOPE(&own->mutex);
    return acl_from(whole_list_insert(&own->list, own->list.count, &(struct dataset_item){buffer},
                                      sizeof(struct dataset_item)));
}

aclError acl_dataset_count(const aclmdlDataset *dataset, size_t *out)
{
    FRL_PINNED(dataset) *own = NULL;

    ACL_TRY(acl_pin(&dataset_kind, dataset, &own));
    MUTEX_SCOPE(&own->mutex);
    *out = own->list.count;
    return ACL_SUCCESS;
}

size_t aclmdlGetDatasetNumBuffers(const aclmdlDataset *dataset)
{
    size_t count = 0;

    acl_dataset_count(dataset, &count);
    return count;
}

aclError acl_dataset_set_preset(aclmdlDataset *dataset, size_t preset)
{
    FRL_PINNED(dataset) *own = NULL;

    ACL_TRY(acl_pin(&dataset_kind, dataset, &own));
    own->preset = preset;
    return ACL_SUCCESS;
}

aclError acl_dataset_preset(const aclmdlDataset *dataset, size_t *out)
{
    FRL_PINNED(dataset) *own = NULL;

    ACL_TRY(acl_pin(&dataset_kind, dataset, &own));
    *out = own->preset;
    return ACL_SUCCESS;
}

static aclError check_index(const struct dataset *dataset, size_t index)
{
    ACL_CHECK(index < dataset->list.count, ACL_ERROR_INVALID_PARAM,
              "there is no buffer %zu among the dataset's %zu", index, dataset->list.count);
    return ACL_SUCCESS;
}

aclError acl_dataset_item(const aclmdlDataset *dataset, size_t index, struct dataset_item *out)
{
    FRL_PINNED(dataset) *own = NULL;

    ACL_TRY(acl_pin(&dataset_kind, dataset, &own));
    MUTEX_SCOPE(&own->mutex);
    ACL_TRY(check_index(own, index));
    *out = *item_at(own, index);
    return ACL_SUCCESS;
}

aclDataBuffer *aclmdlGetDatasetBuffer(const aclmdlDataset *dataset, size_t index)
{
    struct dataset_item item;

    return acl_dataset_item(dataset, index, &item) ? NULL : item.buffer;
}

aclTensorDesc *aclmdlGetDatasetTensorDesc(const aclmdlDataset *dataset, size_t index)
{
    struct dataset_item item;

    return acl_dataset_item(dataset, index, &item) ? NULL : item.desc;
}

static bool describes(const aclTensorDesc *desc, const struct tensor_facts *facts)
{
    FRL_PINNED(tensor_desc) *own = NULL;

    return desc && handle_pin(&tensor_desc_kind, id_of(desc), &own) == FRL_OK &&
           own->type == facts->type && own->format == facts->format && own->rank == facts->rank &&
           (own->rank == 0 || memcmp(own->dims, facts->dims, own->rank * sizeof *own->dims) == 0);
}

frl_status acl_dataset_retain(const aclmdlDataset *dataset, struct dataset **out)
{
    return handle_retain(&dataset_kind, id_of(dataset), out);
}

aclError acl_dataset_describe(struct dataset *dataset, size_t index,
                              const struct tensor_facts *facts)
{
    MUTEX_SCOPE(&dataset->mutex);
    aclTensorDesc *made = NULL;

    ACL_TRY(check_index(dataset, index));
    if (facts && describes(item_at(dataset, index)->desc, facts))
        return ACL_SUCCESS;
    if (facts)
        ACL_TRY(
            acl_tensor_desc_create(facts->type, facts->dims, facts->rank, facts->format, &made));
    const aclTensorDesc *old = item_at(dataset, index)->desc;

    item_at(dataset, index)->desc = made;
    handle_release(&tensor_desc_kind, id_of(old));
    return ACL_SUCCESS;
}

aclError aclmdlSetDatasetTensorDesc(aclmdlDataset *dataset, aclTensorDesc *desc, size_t index)
{
    FRL_PINNED(dataset) *own = NULL;
    FRL_PINNED(tensor_desc) *given = NULL;

    ACL_TRY(acl_pin(&dataset_kind, dataset, &own));
    if (!desc)
        return acl_dataset_describe(own, index, NULL);
    ACL_TRY(acl_pin(&tensor_desc_kind, desc, &given));
    return acl_dataset_describe(
        own, index, &(struct tensor_facts){given->type, given->format, given->rank, given->dims});
}
