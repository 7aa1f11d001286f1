/* What the HCCL programs share: numbers in a device's memory. */
#ifndef TESTS_COMPAT_HCCL_BUFFER_H
#define TESTS_COMPAT_HCCL_BUFFER_H

#include <hccl/hccl.h>

#include "check.h"

constexpr HcclDataType INT32 = HCCL_DATA_TYPE_INT32;
using Numbers = std::vector<int32_t>;

struct Buffer {
    void *data = nullptr;
    size_t bytes;

    explicit Buffer(const Numbers &numbers) : bytes(numbers.size() * sizeof(int32_t))
    {
        OK(bytes && aclrtMalloc(&data, bytes, ACL_MEM_MALLOC_HUGE_ONLY));
        OK(aclrtMemcpy(data, bytes, numbers.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    }
    Buffer(const Buffer &) = delete;
    ~Buffer()
    {
        OK(data && aclrtFree(data));
    }

    bool begins(const Numbers &wanted, aclrtStream stream) const
    {
        Numbers numbers(wanted.size());

        OK(aclrtSynchronizeStream(stream));
        OK(aclrtMemcpy(numbers.data(), bytes, data, wanted.size() * sizeof(int32_t),
                       ACL_MEMCPY_DEVICE_TO_HOST));
        return numbers == wanted;
    }
};

#endif
