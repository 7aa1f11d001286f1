/* Model descriptions. */
#include <stdio.h>
#include <string.h>

#include "compat/acl/base/types.h"
#include "compat/acl/model/model.h"

struct model_desc {
    struct object object;
    struct signature *signature; /* under the lock of the description's address */
};

enum side {
    INPUTS,
    OUTPUTS
};

static const char *const side_names[] = {"input", "output"};
static const struct handle_kind desc_kind = {.name = "model description",
                                             .tag = TAG_ACL_MODEL_DESC};

static void desc_destroy(struct object *object)
{
    object_drop(((struct model_desc *)object)->signature);
    memory_free(object);
}

aclmdlDesc *aclmdlCreateDesc(void)
{
    FRL_AUTO(model_desc) *desc = NULL;
    uint64_t id = 0;

    if (acl_from(MEMORY_NEW(desc, 1)))
        return NULL;
    object_init(&desc->object, desc_destroy);
    acl_from(handle_create(&desc_kind, desc, &id));
    return pointer_of(id);
}

aclError aclmdlDestroyDesc(aclmdlDesc *desc)
{
    return acl_release(&desc_kind, desc);
}

static struct signature *exchange(struct model_desc *desc, struct signature *next)
{
    LOCK_SCOPE(desc);
    struct signature *previous = desc->signature;

    desc->signature = object_retain(next);
    return previous;
}

aclError aclmdlGetDesc(aclmdlDesc *desc, uint32_t modelId)
{
    FRL_PINNED(model_desc) *own = NULL;
    FRL_AUTO(acl_model) *model = NULL;

    ACL_TRY(acl_pin(&desc_kind, desc, &own));
    ACL_TRY(acl_model_retain(modelId, &model));
    object_drop(exchange(own, model->signature));
    return ACL_SUCCESS;
}

/* One side of a signature, which stays while this is in scope. */
struct lookup {
    struct signature *signature;
    struct acl_ports ports;
};

static void lookup_end(struct lookup *lookup)
{
    object_drop(lookup->signature);
}

#define LOOKUP(name) __attribute__((cleanup(lookup_end))) struct lookup name = {0}

aclError acl_signature_of(const aclmdlDesc *desc, struct signature **out)
{
    FRL_PINNED(model_desc) *own = NULL;

    ACL_TRY(acl_pin(&desc_kind, desc, &own));
    LOCK_SCOPE(own);
    ACL_CHECK(own->signature, ACL_ERROR_INVALID_PARAM,
              "the description is empty. Call aclmdlGetDesc first");
    *out = object_retain(own->signature);
    return ACL_SUCCESS;
}

static aclError find_side(const aclmdlDesc *desc, enum side side, struct lookup *out)
{
    ACL_TRY(acl_signature_of(desc, &out->signature));
    out->ports = side == INPUTS ? out->signature->inputs : out->signature->outputs;
    return ACL_SUCCESS;
}

static aclError find_port(const aclmdlDesc *desc, enum side side, size_t index, struct lookup *out)
{
    ACL_TRY(find_side(desc, side, out));
    ACL_CHECK(index < out->ports.count, ACL_ERROR_INVALID_PARAM,
              "there is no %s %zu among the model's %zu", side_names[side], index,
              out->ports.count);
    return ACL_SUCCESS;
}

static size_t get_count(const aclmdlDesc *desc, enum side side)
{
    LOOKUP(found);

    return find_side(desc, side, &found) ? 0 : found.ports.count;
}

static size_t get_size(const aclmdlDesc *desc, enum side side, size_t index)
{
    LOOKUP(found);

    if (find_port(desc, side, index, &found) != ACL_SUCCESS)
        return 0;
    const size_t size = found.ports.items[index].bytes;

    if (size != SIZE_MAX)
        return size;
    error_record("the %s \"%s\" has an open shape, and so no size. FERRULE_ACL_SHAPES can fix the "
                 "inputs' shapes",
                 side_names[side], found.ports.items[index].name);
    acl_note(ACL_SUCCESS);
    return 0;
}

enum dims_kind {
    AS_DECLARED,
    AS_STORED,
    OF_LATEST_PRESET
};

static aclError get_dims(const aclmdlDesc *desc, enum side side, enum dims_kind kind, size_t index,
                         aclmdlIODims *dims)
{
    LOOKUP(found);

    ACL_REQUIRE(dims);
    ACL_TRY(find_port(desc, side, index, &found));
    if (kind == OF_LATEST_PRESET && found.signature->preset_kind)
        found.ports = found.signature->presets.items[found.signature->latest_preset].outputs;
    const struct acl_port *port = &found.ports.items[index];

    *dims = (aclmdlIODims){.dimCount = port->rank};
    memcpy(dims->dims, kind == AS_DECLARED && port->picture_dims ? port->picture_dims : port->dims,
           port->rank * sizeof *port->dims);
    if (snprintf(dims->name, sizeof dims->name, "%s", port->name) >= (int)sizeof dims->name)
        snprintf(dims->name, sizeof dims->name, "acl_%s_%zu", side_names[side], index);
    return ACL_SUCCESS;
}

static const char *get_name(const aclmdlDesc *desc, enum side side, size_t index)
{
    LOOKUP(found);

    return find_port(desc, side, index, &found) ? "" : found.ports.items[index].name;
}

static aclDataType get_type(const aclmdlDesc *desc, enum side side, size_t index)
{
    LOOKUP(found);

    return find_port(desc, side, index, &found) ? ACL_DT_UNDEFINED
                                                : acl_type_of(found.ports.items[index].dtype);
}

static aclFormat get_format(const aclmdlDesc *desc, enum side side, size_t index)
{
    LOOKUP(found);

    if (find_port(desc, side, index, &found) != ACL_SUCCESS)
        return ACL_FORMAT_UNDEFINED;
    if (found.ports.items[index].picture_dims)
        return ACL_FORMAT_NHWC;
    return acl_format_of(found.ports.items[index].dims, found.ports.items[index].rank);
}

/* By its name, or by the alias that get_dims gives a long one. */
static aclError get_index(const aclmdlDesc *desc, enum side side, const char *name, size_t *index)
{
    LOOKUP(found);
    aclmdlIODims dims;

    ACL_REQUIRE(name);
    ACL_REQUIRE(index);
    ACL_TRY(find_side(desc, side, &found));
    for (size_t i = 0; i < found.ports.count; i++) {
        ACL_TRY(get_dims(desc, side, AS_DECLARED, i, &dims));
        if (strcmp(name, found.ports.items[i].name) == 0 || strcmp(name, dims.name) == 0) {
            *index = i;
            return ACL_SUCCESS;
        }
    }
    return ACL_FAIL(ACL_ERROR_INVALID_PARAM, "the model has no %s \"%s\"", side_names[side], name);
}

#define GETTERS(Side, side)                                                                        \
    size_t aclmdlGetNum##Side##s(aclmdlDesc *desc)                                                 \
    {                                                                                              \
        return get_count(desc, side);                                                              \
    }                                                                                              \
    size_t aclmdlGet##Side##SizeByIndex(aclmdlDesc *desc, size_t index)                            \
    {                                                                                              \
        return get_size(desc, side, index);                                                        \
    }                                                                                              \
    aclError aclmdlGet##Side##Dims(const aclmdlDesc *desc, size_t index, aclmdlIODims *dims)       \
    {                                                                                              \
        return get_dims(desc, side, AS_DECLARED, index, dims);                                     \
    }                                                                                              \
    const char *aclmdlGet##Side##NameByIndex(const aclmdlDesc *desc, size_t index)                 \
    {                                                                                              \
        return get_name(desc, side, index);                                                        \
    }                                                                                              \
    aclDataType aclmdlGet##Side##DataType(const aclmdlDesc *desc, size_t index)                    \
    {                                                                                              \
        return get_type(desc, side, index);                                                        \
    }                                                                                              \
    aclFormat aclmdlGet##Side##Format(const aclmdlDesc *desc, size_t index)                        \
    {                                                                                              \
        return get_format(desc, side, index);                                                      \
    }                                                                                              \
    aclError aclmdlGet##Side##IndexByName(const aclmdlDesc *desc, const char *name, size_t *index) \
    {                                                                                              \
        return get_index(desc, side, name, index);                                                 \
    }

GETTERS(Input, INPUTS)
GETTERS(Output, OUTPUTS)

aclError aclmdlGetInputDimsV2(const aclmdlDesc *desc, size_t index, aclmdlIODims *dims)
{
    return get_dims(desc, INPUTS, AS_STORED, index, dims);
}

aclError aclmdlGetCurOutputDims(const aclmdlDesc *desc, size_t index, aclmdlIODims *dims)
{
    return get_dims(desc, OUTPUTS, OF_LATEST_PRESET, index, dims);
}
