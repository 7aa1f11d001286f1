/* A test double for NVIDIA's driver, cuBLASLt and cuDNN, which runs the real plug-in and its
 * kernels on the CPU. It shows where nodes are placed, and whether a kernel's indices and
 * arithmetic are right. It shows nothing about races, speed or what the real libraries accept. */
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>

namespace stand_in
{

/* Does the work now, or adds it to the graph that the stream is recording. */
void submit(CUstream stream, std::function<void()> work);

struct kernel {
    const char *name;
    size_t argument_bytes;
    void (*body)(const void *arguments);
};

const kernel *find_kernel(const char *name);
bool add_kernel(const kernel &added);

/* One block after another, and within a block one thread at a time, until it waits for others. */
void run_grid(const kernel &function, unsigned blocks, unsigned threads, const void *arguments);

/* An element of a buffer of float32, float16 or bfloat16. */
enum class number {
    float32,
    float16,
    bfloat16
};

float read(number type, const void *data, int64_t index);
void write(number type, void *data, int64_t index, float value);

float dot(const float *left, const float *right, int64_t count);

} // namespace stand_in
