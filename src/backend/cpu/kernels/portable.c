/* The kernels for any CPU, in the compiler's generic vectors: SSE2 or NEON underneath. */
#define KERNEL_TABLE cpu_kernels_portable
#define ISA_NAME "portable"
#define LANES 4
#define TILE_VECTORS 2
#define TILE_ROWS 6, 6

#include "backend/cpu/kernels/generic_vector.h"

#include "backend/cpu/kernels/table.h"
