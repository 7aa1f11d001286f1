/* Data buffers, and the datasets that list them. */
#ifndef FRL_COMPAT_ACL_MODEL_DATASET_H
#define FRL_COMPAT_ACL_MODEL_DATASET_H

#include "compat/acl/runtime/memory.h"

struct dataset;

struct tensor_facts {
    aclDataType type;
    aclFormat format;
    size_t rank;
    const int64_t *dims;
};

struct dataset_item {
    aclDataBuffer *buffer;
    aclTensorDesc *desc; /* the dataset's own; or NULL */
};

aclError acl_dataset_count(const aclmdlDataset *dataset, size_t *out);
aclError acl_dataset_item(const aclmdlDataset *dataset, size_t index, struct dataset_item *out);
frl_status acl_dataset_retain(const aclmdlDataset *dataset, struct dataset **out);

/* The number of the preset that runs with it; SIZE_MAX until one is chosen. */
aclError acl_dataset_set_preset(aclmdlDataset *dataset, size_t preset);
aclError acl_dataset_preset(const aclmdlDataset *dataset, size_t *out);

/* NULL clears it. A description that stays true keeps its handle. */
aclError acl_dataset_describe(struct dataset *dataset, size_t index,
                              const struct tensor_facts *facts);

/* Fails if the buffer's memory came from this layer and has been freed. */
aclError acl_buffer_range(const aclDataBuffer *buffer, struct range *out, size_t *size);

#endif
