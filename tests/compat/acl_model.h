/* A model with its buffers, as AscendCL programs keep one. */
#ifndef TESTS_COMPAT_ACL_MODEL_H
#define TESTS_COMPAT_ACL_MODEL_H

#include <acl/acl.h>

#include "check.h"

/* classifier.om gives twice each of its inputs' rows, and then each row's argmax. */
constexpr size_t ROWS = 2, CLASSES = 8;

inline aclmdlDataset *dataset_of(const std::vector<size_t> &sizes)
{
    aclmdlDataset *dataset = aclmdlCreateDataset();

    for (size_t size : sizes) {
        void *data = nullptr;

        OK(size ? aclrtMalloc(&data, size, ACL_MEM_MALLOC_HUGE_FIRST) : 0);
        CHECK(reinterpret_cast<uintptr_t>(data) % 64 == 0);
        OK(aclmdlAddDatasetBuffer(dataset, aclCreateDataBuffer(data, size)));
    }
    return dataset;
}

inline void *address(const aclmdlDataset *dataset, size_t index)
{
    return aclGetDataBufferAddr(aclmdlGetDatasetBuffer(dataset, index));
}

/* Tells how many blocks it has freed. */
inline size_t destroy(aclmdlDataset *dataset)
{
    size_t freed = 0;

    for (size_t i = 0; i < aclmdlGetDatasetNumBuffers(dataset); i++) {
        freed += aclrtFree(address(dataset, i)) == ACL_SUCCESS;
        OK(aclDestroyDataBuffer(aclmdlGetDatasetBuffer(dataset, i)));
    }
    OK(aclmdlDestroyDataset(dataset));
    return freed;
}

struct Model {
    uint32_t id = 0;
    aclmdlDesc *desc = aclmdlCreateDesc();
    aclmdlDataset *input, *output;

    explicit Model(const char *path = "classifier.om")
    {
        OK(aclmdlLoadFromFile(path, &id));
        OK(aclmdlGetDesc(desc, id));
        CHECK(aclmdlGetNumInputs(desc) == 1 && aclmdlGetNumOutputs(desc) == 2);
        input = dataset_of({aclmdlGetInputSizeByIndex(desc, 0)});
        output =
            dataset_of({aclmdlGetOutputSizeByIndex(desc, 0), aclmdlGetOutputSizeByIndex(desc, 1)});
    }
    Model(const Model &) = delete;
    ~Model()
    {
        destroy(input);
        destroy(output);
        OK(aclmdlDestroyDesc(desc));
        aclmdlUnload(id);
    }

    void show(size_t label) const
    {
        float pixels[ROWS][CLASSES] = {};

        pixels[1][label] = 1.5F;
        OK(aclrtMemcpy(address(input, 0), sizeof pixels, pixels, sizeof pixels,
                       ACL_MEMCPY_HOST_TO_DEVICE));
    }
    bool has_seen(size_t label) const
    {
        float scores[ROWS][CLASSES];
        int64_t labels[ROWS];

        OK(aclrtMemcpy(scores, sizeof scores, address(output, 0), sizeof scores,
                       ACL_MEMCPY_DEVICE_TO_HOST));
        OK(aclrtMemcpy(labels, sizeof labels, address(output, 1), sizeof labels,
                       ACL_MEMCPY_DEVICE_TO_HOST));
        return scores[1][label] == 3 && labels[1] == static_cast<int64_t>(label);
    }
};

#endif
