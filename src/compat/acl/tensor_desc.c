/* Tensor descriptions. */
#include <string.h>

#include "compat/acl/layer.h"

const struct handle_kind tensor_desc_kind = {.name = "tensor description",
                                             .tag = TAG_ACL_TENSOR_DESC};

size_t acl_product(const int64_t *dims, size_t rank, size_t factor)
{
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0 || __builtin_mul_overflow(factor, dims[axis], &factor))
            return SIZE_MAX;
    }
    return factor;
}

aclError acl_tensor_desc_create(aclDataType type, const int64_t *dims, size_t rank,
                                aclFormat format, aclTensorDesc **out)
{
    uint64_t id = 0;

    ACL_CHECK(rank <= ACL_MAX_DIM_CNT && (dims || rank == 0), ACL_ERROR_INVALID_PARAM,
              "`dims` must be from 0 to %d numbers", ACL_MAX_DIM_CNT);
    FRL_AUTO(tensor_desc) *desc = memory_zeroed(1, sizeof *desc + rank * sizeof *dims);

    ACL_TRY_CORE(desc ? FRL_OK : FRL_OUT_OF_MEMORY);
    *desc = (struct tensor_desc){.type = type, .format = format, .rank = rank};
    object_init(&desc->object, object_free);
    if (rank > 0)
        memcpy(desc->dims, dims, rank * sizeof *dims);
    ACL_TRY_CORE(handle_create(&tensor_desc_kind, desc, &id));
    *out = pointer_of(id);
    return ACL_SUCCESS;
}

aclTensorDesc *aclCreateTensorDesc(aclDataType dataType, int numDims, const int64_t *dims,
                                   aclFormat format)
{
    aclTensorDesc *desc = NULL;

    acl_tensor_desc_create(dataType, dims, (size_t)numDims, format, &desc);
    return desc;
}

void aclDestroyTensorDesc(const aclTensorDesc *desc)
{
    acl_from(handle_release(&tensor_desc_kind, id_of(desc)));
}

static size_t measure(const aclTensorDesc *desc, bool in_bytes)
{
    FRL_PINNED(tensor_desc) *own = NULL;

    if (acl_pin(&tensor_desc_kind, desc, &own) != ACL_SUCCESS)
        return 0;
    const size_t size =
        acl_product(own->dims, own->rank, in_bytes ? aclDataTypeSize(own->type) : 1);

    return size == SIZE_MAX ? 0 : size;
}

size_t aclGetTensorDescSize(const aclTensorDesc *desc)
{
    return measure(desc, true);
}

size_t aclGetTensorDescElementCount(const aclTensorDesc *desc)
{
    return measure(desc, false);
}

size_t aclGetTensorDescNumDims(const aclTensorDesc *desc)
{
    FRL_PINNED(tensor_desc) *own = NULL;

    return acl_pin(&tensor_desc_kind, desc, &own) ? 0 : own->rank;
}

aclDataType aclGetTensorDescType(const aclTensorDesc *desc)
{
    FRL_PINNED(tensor_desc) *own = NULL;

    return acl_pin(&tensor_desc_kind, desc, &own) ? ACL_DT_UNDEFINED : own->type;
}

aclFormat aclGetTensorDescFormat(const aclTensorDesc *desc)
{
    FRL_PINNED(tensor_desc) *own = NULL;

    return acl_pin(&tensor_desc_kind, desc, &own) ? ACL_FORMAT_UNDEFINED : own->format;
}

aclError aclGetTensorDescDimV2(const aclTensorDesc *desc, size_t index, int64_t *dim)
{
    FRL_PINNED(tensor_desc) *own = NULL;

    ACL_REQUIRE(dim);
    ACL_TRY(acl_pin(&tensor_desc_kind, desc, &own));
    ACL_CHECK(index < own->rank, ACL_ERROR_INVALID_PARAM, "there is no dimension %zu among %zu",
              index, own->rank);
    *dim = own->dims[index];
    return ACL_SUCCESS;
}

int64_t aclGetTensorDescDim(const aclTensorDesc *desc, size_t index)
{
    int64_t dim = -1;

    aclGetTensorDescDimV2(desc, index, &dim);
    return dim;
}
