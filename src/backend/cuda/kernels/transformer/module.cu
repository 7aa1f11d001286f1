/* The kernels for transformers, as one module. */
#include "backend/cuda/kernels/transformer/attention.cuh"
#include "backend/cuda/kernels/transformer/cache.cuh"
#include "backend/cuda/kernels/transformer/epilogue.cuh"
#include "backend/cuda/kernels/transformer/layer_norm.cuh"
