/* Choosing among a model's shape presets, and listing them. */
#include <string.h>

#include "compat/acl/model/dataset.h"
#include "compat/acl/model/model.h"

static const char *const options[] = {"", "--dynamic_batch_size", "--dynamic_image_size",
                                      "--dynamic_dims"};

static aclError check_kind(const struct signature *signature, enum preset_kind kind)
{
    ACL_CHECK(signature->preset_kind == kind, ACL_ERROR_API_NOT_SUPPORT,
              "the model has no such shape presets. Load it by an atc command with %s, or give "
              "each input's shape with aclmdlSetDatasetTensorDesc",
              options[kind]);
    return ACL_SUCCESS;
}

/* The sizes of all its inputs, end to end. */
static void list_dims(const struct preset *preset, aclmdlIODims *out)
{
    *out = (aclmdlIODims){0};
    for (const struct acl_port *port = preset->inputs.items;
         port < preset->inputs.items + preset->inputs.count; port++) {
        for (size_t axis = 0; axis < port->rank && out->dimCount < ACL_MAX_DIM_CNT; axis++)
            out->dims[out->dimCount++] =
                (port->picture_dims ? port->picture_dims : port->dims)[axis];
    }
}

static aclError choose(uint32_t id, aclmdlDataset *dataset, size_t index, enum preset_kind kind,
                       const int64_t *numbers, size_t count)
{
    FRL_AUTO(acl_model) *model = NULL;

    ACL_TRY(acl_model_retain(id, &model));
    struct signature *signature = model->signature;

    ACL_TRY(check_kind(signature, kind));
    ACL_CHECK(index == signature->inputs.count - 1, ACL_ERROR_INVALID_PARAM,
              "the input " ACL_DYNAMIC_TENSOR_NAME " is number %zu, not %zu",
              signature->inputs.count - 1, index);
    for (size_t i = 0; i < signature->presets.count; i++) {
        const struct preset *preset = &signature->presets.items[i];
        aclmdlIODims all;

        list_dims(preset, &all);
        if ((kind == PRESET_DIMS && count != all.dimCount) ||
            memcmp(numbers, kind == PRESET_DIMS ? all.dims : preset->numbers,
                   count * sizeof *numbers) != 0)
            continue;
        ACL_TRY(acl_dataset_set_preset(dataset, i));
        signature->latest_preset = i;
        return ACL_SUCCESS;
    }
    return ACL_FAIL(kind == PRESET_BATCH ? ACL_ERROR_GE_DYNAMIC_BATCH_SIZE_INVALID
                                         : ACL_ERROR_GE_SHAPE_INVALID,
                    "that is none of the model's presets, which %s gave", options[kind]);
}

aclError aclmdlSetDynamicBatchSize(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                   uint64_t batch)
{
    return choose(modelId, dataset, index, PRESET_BATCH, (int64_t[]){(int64_t)batch}, 1);
}

aclError aclmdlSetDynamicHWSize(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                uint64_t height, uint64_t width)
{
    return choose(modelId, dataset, index, PRESET_PICTURE,
                  (int64_t[]){(int64_t)height, (int64_t)width}, 2);
}

aclError aclmdlSetInputDynamicDims(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                   const aclmdlIODims *dims)
{
    ACL_REQUIRE(dims);
    return choose(modelId, dataset, index, PRESET_DIMS, dims->dims, dims->dimCount);
}

/* Programs ask each model for each kind, and look at the count. */
static size_t count_of(const struct signature *signature, enum preset_kind kind)
{
    return signature->preset_kind == kind ? signature->presets.count : 0;
}

aclError aclmdlGetDynamicBatch(const aclmdlDesc *desc, aclmdlBatch *batch)
{
    FRL_AUTO(signature) *signature = NULL;

    ACL_REQUIRE(batch);
    ACL_TRY(acl_signature_of(desc, &signature));
    batch->batchCount = count_of(signature, PRESET_BATCH);
    for (size_t i = 0; i < batch->batchCount; i++)
        batch->batch[i] = (uint64_t)signature->presets.items[i].numbers[0];
    return ACL_SUCCESS;
}

aclError aclmdlGetDynamicHW(const aclmdlDesc *desc, size_t index, aclmdlHW *hw)
{
    FRL_AUTO(signature) *signature = NULL;

    ACL_REQUIRE(hw);
    ACL_TRY(acl_signature_of(desc, &signature));
    hw->hwCount = count_of(signature, PRESET_PICTURE);
    for (size_t i = 0; i < hw->hwCount; i++)
        memcpy(hw->hw[i], signature->presets.items[i].numbers, sizeof hw->hw[i]);
    return ACL_SUCCESS;
}

aclError aclmdlGetInputDynamicGearCount(const aclmdlDesc *desc, size_t index, size_t *count)
{
    FRL_AUTO(signature) *signature = NULL;

    ACL_REQUIRE(count);
    ACL_TRY(acl_signature_of(desc, &signature));
    *count = count_of(signature, PRESET_DIMS);
    return ACL_SUCCESS;
}

aclError aclmdlGetInputDynamicDims(const aclmdlDesc *desc, size_t index, aclmdlIODims *dims,
                                   size_t count)
{
    FRL_AUTO(signature) *signature = NULL;

    ACL_REQUIRE(dims);
    ACL_TRY(acl_signature_of(desc, &signature));
    ACL_TRY(check_kind(signature, PRESET_DIMS));
    ACL_CHECK(count >= signature->presets.count, ACL_ERROR_INVALID_PARAM,
              "there are %zu presets, and room for %zu", signature->presets.count, count);
    for (size_t i = 0; i < signature->presets.count; i++)
        list_dims(&signature->presets.items[i], &dims[i]);
    return ACL_SUCCESS;
}
