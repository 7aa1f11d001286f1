/* The kernels for element-wise work, reductions and movement, as one module. */
#include "backend/cuda/kernels/arrays/copy.cuh"
#include "backend/cuda/kernels/arrays/fold.cuh"
#include "backend/cuda/kernels/arrays/formula.cuh"
#include "backend/cuda/kernels/arrays/movement.cuh"
#include "backend/cuda/kernels/arrays/scan.cuh"
#include "backend/cuda/kernels/arrays/sort.cuh"
