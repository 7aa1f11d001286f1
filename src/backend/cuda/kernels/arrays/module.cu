/* The kernels for element-wise work, reductions and movement, as one module. */
#include "backend/cuda/kernels/arrays/copy.cuh"
#include "backend/cuda/kernels/arrays/fold.cuh"
#include "backend/cuda/kernels/arrays/formula.cuh"
#include "backend/cuda/kernels/arrays/indexed.cuh"
#include "backend/cuda/kernels/arrays/pad.cuh"
#include "backend/cuda/kernels/arrays/random.cuh"
#include "backend/cuda/kernels/arrays/scan.cuh"
#include "backend/cuda/kernels/arrays/sort.cuh"
