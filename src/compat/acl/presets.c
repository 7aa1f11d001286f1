/* Shape presets, which only a compiled model has. */
#include "compat/acl/layer.h"

static aclError refuse(const char *call)
{
    return ACL_FAIL(ACL_ERROR_API_NOT_SUPPORT,
                    "%s is not supported: an ONNX model has no shape presets. Give each input's "
                    "shape with aclmdlSetDatasetTensorDesc",
                    call);
}

aclError aclmdlSetDynamicBatchSize(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                   uint64_t batch)
{
    return refuse(__func__);
}

aclError aclmdlSetDynamicHWSize(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                uint64_t height, uint64_t width)
{
    return refuse(__func__);
}

aclError aclmdlSetInputDynamicDims(uint32_t modelId, aclmdlDataset *dataset, size_t index,
                                   const aclmdlIODims *dims)
{
    return refuse(__func__);
}

aclError aclmdlGetDynamicBatch(const aclmdlDesc *desc, aclmdlBatch *batch)
{
    return refuse(__func__);
}

aclError aclmdlGetDynamicHW(const aclmdlDesc *desc, size_t index, aclmdlHW *hw)
{
    return refuse(__func__);
}

aclError aclmdlGetInputDynamicGearCount(const aclmdlDesc *desc, size_t index, size_t *count)
{
    return refuse(__func__);
}

aclError aclmdlGetInputDynamicDims(const aclmdlDesc *desc, size_t index, aclmdlIODims *dims,
                                   size_t count)
{
    return refuse(__func__);
}
