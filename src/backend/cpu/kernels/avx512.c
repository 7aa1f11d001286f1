/* The float32 kernels for AVX-512. */
#define KERNEL_TABLE cpu_kernels_avx512

#include "backend/cpu/kernels/isa/avx512.h"

#include "backend/cpu/kernels/table.h"
