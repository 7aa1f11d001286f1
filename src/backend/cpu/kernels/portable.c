/* The float32 kernels for any CPU. */
#define KERNEL_TABLE cpu_kernels_portable

#include "backend/cpu/kernels/isa/portable.h"

#include "backend/cpu/kernels/table.h"
