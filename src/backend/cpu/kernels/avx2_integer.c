/* The integer kernels for AVX2. */
#define KERNEL_TABLE integer_kernels_avx2
#define INPUT_SHIFT 0

#include "backend/cpu/kernels/isa/avx2.h"

#include "backend/cpu/kernels/integer_runs.h"
