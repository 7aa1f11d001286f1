/* The float32 kernels for AArch64. */
#define KERNEL_TABLE cpu_kernels_neon

#include "backend/cpu/kernels/isa/neon.h"

#include "backend/cpu/kernels/table.h"
