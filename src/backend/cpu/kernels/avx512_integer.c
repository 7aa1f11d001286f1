/* The integer kernels for AVX-512. */
#define KERNEL_TABLE integer_kernels_avx512
#define INPUT_SHIFT 0

#include "backend/cpu/kernels/isa/avx512.h"

#include "backend/cpu/kernels/integer_runs.h"
