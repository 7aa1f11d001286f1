/* All the GPU kernels, as one module. */
#include "backend/cuda/kernels/attention.cuh"
#include "backend/cuda/kernels/elementwise.cuh"
#include "backend/cuda/kernels/movement.cuh"
#include "backend/cuda/kernels/normalize.cuh"
#include "backend/cuda/kernels/plain_product.cuh"
#include "backend/cuda/kernels/window.cuh"
