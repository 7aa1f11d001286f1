/* The float32 kernels for AVX2 with FMA. */
#define KERNEL_TABLE cpu_kernels_avx2

#include "backend/cpu/kernels/isa/avx2.h"

#include "backend/cpu/kernels/table.h"
