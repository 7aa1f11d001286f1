/* cuDNN's graph interface, for a channels-last convolution and the additions and ReLU behind it. */
#include <cudnn.h>

#include <algorithm>
#include <map>
#include <vector>

#include "stand_in.h"

struct cudnnContext {
    cudaStream_t stream = nullptr;
};

namespace
{

constexpr cudnnStatus_t failure = CUDNN_STATUS_INTERNAL_ERROR;

/* Each attribute as whole numbers. A descriptor within another is held as a copy. */
struct descriptor {
    std::map<cudnnBackendAttributeName_t, std::vector<int64_t>> numbers;
    std::map<cudnnBackendAttributeName_t, std::vector<descriptor>> parts;

    const descriptor &part(cudnnBackendAttributeName_t name) const
    {
        return parts.at(name).at(0);
    }
};

descriptor &own(cudnnBackendDescriptor_t handle)
{
    return *static_cast<descriptor *>(handle);
}

struct tensor {
    std::vector<int64_t> dims, strides;
    stand_in::number type;
    void *data = nullptr; /* unless it is virtual */

    tensor(const descriptor &described, const descriptor &pack)
        : dims(described.numbers.at(CUDNN_ATTR_TENSOR_DIMENSIONS)),
          strides(described.numbers.at(CUDNN_ATTR_TENSOR_STRIDES))
    {
        const int64_t code = described.numbers.at(CUDNN_ATTR_TENSOR_DATA_TYPE)[0];
        const auto &ids = pack.numbers.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);

        type = code == CUDNN_DATA_FLOAT  ? stand_in::number::float32
               : code == CUDNN_DATA_HALF ? stand_in::number::float16
                                         : stand_in::number::bfloat16;
        for (size_t i = 0; i < ids.size(); i++) {
            if (ids[i] == described.numbers.at(CUDNN_ATTR_TENSOR_UNIQUE_ID)[0])
                data = reinterpret_cast<void *>(
                    pack.numbers.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)[i]);
        }
    }

    std::vector<float> read() const
    {
        std::vector<float> values(static_cast<size_t>(dims[0] * dims[1] * dims[2] * dims[3]));

        for (size_t i = 0; data && i < values.size(); i++)
            values[i] = stand_in::read(type, data, static_cast<int64_t>(i));
        return values;
    }
};

std::vector<float> convolve(const descriptor &operation, const descriptor &pack)
{
    const tensor x(operation.part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X), pack);
    const tensor w(operation.part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W), pack);
    const tensor y(operation.part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y), pack);
    const auto &window = operation.part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC).numbers;
    const auto &pads = window.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
    const auto &dilations = window.at(CUDNN_ATTR_CONVOLUTION_DILATIONS);
    const auto &steps = window.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
    const std::vector<float> input = x.read(), weights = w.read();
    const int64_t channels = w.dims[1], filters = w.dims[0] / (x.dims[1] / channels);
    const int64_t taps = w.dims[2] * w.dims[3], pixels = y.dims[2] * y.dims[3];
    std::vector<float> sums(static_cast<size_t>(y.dims[0] * pixels * y.dims[1]));

    for (int64_t index = 0; index < y.dims[0] * pixels * taps; index++) {
        const int64_t tap = index % taps, pixel = index / taps;
        const int64_t row =
            pixel % pixels / y.dims[3] * steps[0] + tap / w.dims[3] * dilations[0] - pads[0];
        const int64_t column =
            pixel % y.dims[3] * steps[1] + tap % w.dims[3] * dilations[1] - pads[1];

        if (row < 0 || row >= x.dims[2] || column < 0 || column >= x.dims[3])
            continue;
        const float *source =
            input.data() + ((pixel / pixels * x.dims[2] + row) * x.dims[3] + column) * x.dims[1];
        for (int64_t filter = 0; filter < y.dims[1]; filter++)
            sums[static_cast<size_t>(pixel * y.dims[1] + filter)] +=
                stand_in::dot(source + filter / filters * channels,
                              weights.data() + (filter * taps + tap) * channels, channels);
    }
    return sums;
}

void run_graph(const descriptor &graph, const descriptor &pack)
{
    const std::vector<descriptor> &operations = graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
    std::vector<float> values = convolve(operations[0], pack);
    tensor result(operations[0].part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y), pack);

    for (size_t k = 1; k < operations.size(); k++) {
        const bool adds = operations[k].parts.count(CUDNN_ATTR_OPERATION_POINTWISE_BDESC) > 0;
        const std::vector<float> addend =
            adds ? tensor(operations[k].part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), pack).read()
                 : std::vector<float>();

        for (size_t i = 0; i < values.size(); i++)
            values[i] = adds ? values[i] + addend[i % addend.size()] : std::max(values[i], 0.0F);
        result = tensor(operations[k].part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC), pack);
    }
    for (size_t i = 0; i < values.size(); i++)
        stand_in::write(result.type, result.data, static_cast<int64_t>(i), values[i]);
}

} // namespace

/* clang-format off */
size_t cudnnGetVersion() { return CUDNN_VERSION; }
const char *cudnnGetErrorString(cudnnStatus_t) { return "the stand-in cuDNN refuses that"; }
cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) { MAY_REFUSE(failure); stand_in::tally("live"); *handle = new cudnnContext; return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { stand_in::tally("live", -1); delete handle; return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) { MAY_REFUSE(failure); handle->stream = stream; return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t) { MAY_REFUSE(failure); return CUDNN_STATUS_SUCCESS; }
/* clang-format on */

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t,
                                           cudnnBackendDescriptor_t *handle)
{
    MAY_REFUSE(failure);
    stand_in::tally("live");
    *handle = new descriptor;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle)
{
    stand_in::tally("live", -1);
    delete &own(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values)
{
    for (int64_t i = 0; i < count; i++) {
        if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
            own(handle).parts[name].push_back(own(static_cast<void *const *>(values)[i]));
        else if (type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR)
            own(handle).numbers[name].push_back(static_cast<const int64_t *>(values)[i]);
        else if (type == CUDNN_TYPE_DATA_TYPE)
            own(handle).numbers[name].push_back(static_cast<const cudnnDataType_t *>(values)[i]);
    }
    return CUDNN_STATUS_SUCCESS;
}

/* The heuristic has one engine, which is the graph itself. It has no notes and no workspace. */
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t, int64_t *count,
                                       void *values)
{
    MAY_REFUSE(failure);
    *count = type == CUDNN_TYPE_BACKEND_DESCRIPTOR || type == CUDNN_TYPE_INT64;
    if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
        *count = stand_in::setting("engines", 1);
        own(*static_cast<void **>(values)) =
            own(handle).part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
    }
    if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)
        *static_cast<int64_t *>(values) = 0;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack)
{
    MAY_REFUSE(failure);
    stand_in::submit(handle->stream,
                     [graph = own(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG),
                      operands = own(pack)] { run_graph(graph, operands); });
    return CUDNN_STATUS_SUCCESS;
}
