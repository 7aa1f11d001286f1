/* A test double for NVIDIA's driver, cuBLASLt, cuDNN and NCCL, which runs the real plug-in and its
 * kernels on the CPU. It shows where nodes are placed, and whether a kernel's indices and
 * arithmetic are right. It shows nothing about races, speed or what the real libraries accept. */
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <type_traits>

namespace stand_in
{

/* ---- controls.cpp ---- */

/* What a test has set under that name, or `otherwise`. */
long setting(const char *name, long otherwise = 0);

/* Adds to a count that tests can read. "live" counts all that the plug-in must give back. */
void tally(const char *name, long change = 1);

/* The code with which a call is to fail, or 0. `failure` is the library's for any other reason. */
long refusal(const char *function, long failure);

#define MAY_REFUSE(failure)                                      \
    if (const long code_ = stand_in::refusal(__func__, failure)) \
    return static_cast<std::decay_t<decltype(failure)>>(code_)

/* ---- driver.cpp ---- */

/* Of the thread's context; -1 if it has none. */
int current_device();

/* Whether a capture forbids this thread to allocate or wait now. */
bool is_forbidden();

/* Does the work now, or adds it to the graph that the stream is recording. */
void submit(CUstream stream, std::function<void()> work);

/* ---- memory.cpp ---- */

/* Runs work as the device does: one piece at a time, and able to reach the device's memory. */
void on_device(const std::function<void()> &work);

bool device_reaches(int device, const void *data);

/* ---- grid.cpp ---- */

struct kernel {
    const char *name;
    size_t argument_bytes;
    void (*body)(const void *arguments);
};

const kernel *find_kernel(const char *name);
bool add_kernel(const kernel &added);

/* One block after another, and within a block one thread at a time, until it waits for others. */
void run_grid(const kernel &function, unsigned blocks, unsigned threads, const void *arguments);

/* ---- numbers.cpp ---- */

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
