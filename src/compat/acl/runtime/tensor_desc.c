/* Tensor descriptions. */
#include <stdio.h>
#include <string.h>

#include "compat/acl/runtime/tensor_desc.h"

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

static void desc_destroy(struct object *object)
{
    object_drop(((struct tensor_desc *)object)->constant);
    memory_free(object);
}

static aclError set_dims(struct tensor_desc *desc, const int64_t *dims, size_t rank)
{
    ACL_CHECK(rank <= ACL_MAX_DIM_CNT && (dims || rank == 0), ACL_ERROR_INVALID_PARAM,
              "`dims` must be from 0 to %d numbers", ACL_MAX_DIM_CNT);
    desc->rank = rank;
    if (rank > 0)
        memcpy(desc->dims, dims, rank * sizeof *dims);
    return ACL_SUCCESS;
}

aclError acl_tensor_desc_create(aclDataType type, const int64_t *dims, size_t rank,
                                aclFormat format, aclTensorDesc **out)
{
    FRL_AUTO(tensor_desc) *desc = NULL;
    uint64_t id = 0;

    ACL_TRY_CORE(MEMORY_NEW(desc, 1));
    object_init(&desc->object, desc_destroy);
    desc->type = type;
    desc->format = desc->stored_format = format;
    ACL_TRY(set_dims(desc, dims, rank));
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

/* Gives `own`, locked until the function returns. */
#define CHANGE(desc)                                 \
    FRL_PINNED(tensor_desc) *own = NULL;             \
    ACL_TRY(acl_pin(&tensor_desc_kind, desc, &own)); \
    LOCK_SCOPE(own)

aclError acl_tensor_desc_set_type(aclTensorDesc *desc, aclDataType type)
{
    CHANGE(desc);
    own->type = own->type == ACL_DT_UNDEFINED ? type : own->type;
    return ACL_SUCCESS;
}

aclError aclSetTensorFormat(aclTensorDesc *desc, aclFormat format)
{
    CHANGE(desc);
    own->stored_format = format;
    return ACL_SUCCESS;
}

aclError aclSetTensorOriginFormat(aclTensorDesc *desc, aclFormat format)
{
    CHANGE(desc);
    own->format = format;
    return ACL_SUCCESS;
}

/* A stored shape tells something only of a tiled format, and operators refuse those. */
aclError aclSetTensorShape(aclTensorDesc *desc, int numDims, const int64_t *dims)
{
    CHANGE(desc);
    return set_dims(&(struct tensor_desc){0}, dims, (size_t)numDims);
}

aclError aclSetTensorOriginShape(aclTensorDesc *desc, int numDims, const int64_t *dims)
{
    CHANGE(desc);
    return set_dims(own, dims, (size_t)numDims);
}

aclError aclSetTensorShapeRange(aclTensorDesc *desc, size_t dimsCount,
                                int64_t dimsRange[][ACL_TENSOR_SHAPE_RANGE_NUM])
{
    CHANGE(desc);
    ACL_CHECK(dimsRange || dimsCount == 0, ACL_ERROR_INVALID_PARAM, "`dimsRange` is NULL");
    return ACL_SUCCESS;
}

aclError aclSetTensorPlaceMent(aclTensorDesc *desc, aclMemType memType)
{
    CHANGE(desc);
    own->is_on_host = memType != ACL_MEMTYPE_DEVICE;
    return ACL_SUCCESS;
}

aclError acl_constant_create(const void *data, size_t size, struct block **out)
{
    const size_t header = (size_t)round_up(sizeof **out, MEMORY_ALIGNMENT);

    ACL_CHECK(size <= INT64_MAX, ACL_ERROR_INVALID_PARAM, "a constant cannot have %zu bytes", size);
    *out = memory_alloc(header + size);
    ACL_TRY_CORE(*out ? FRL_OK : FRL_OUT_OF_MEMORY);
    **out = (struct block){
        .data = memcpy((char *)*out + header, data, size), .size = size, .is_host = true};
    object_init(&(*out)->object, object_free);
    return ACL_SUCCESS;
}

/* Leaves the old one in `*constant`. */
static aclError exchange_constant(aclTensorDesc *desc, struct block **constant)
{
    CHANGE(desc);
    struct block *old = own->constant;

    own->constant = *constant;
    *constant = old;
    return ACL_SUCCESS;
}

aclError aclSetTensorConst(aclTensorDesc *desc, void *dataBuffer, size_t length)
{
    FRL_AUTO(block) *constant = NULL;

    ACL_REQUIRE(dataBuffer);
    ACL_TRY(acl_constant_create(dataBuffer, length, &constant));
    return exchange_constant(desc, &constant);
}

static aclError set_name(aclTensorDesc *desc, const char *name)
{
    CHANGE(desc);
    ACL_REQUIRE(name);
    snprintf(own->name, sizeof own->name, "%s", name);
    return ACL_SUCCESS;
}

void aclSetTensorDescName(aclTensorDesc *desc, const char *name)
{
    set_name(desc, name);
}

const char *aclGetTensorDescName(aclTensorDesc *desc)
{
    FRL_PINNED(tensor_desc) *own = NULL;

    return acl_pin(&tensor_desc_kind, desc, &own) ? "" : own->name;
}
