/* The kernels for layers, as one module. */
#include "backend/cuda/kernels/layers/conv.cuh"
#include "backend/cuda/kernels/layers/pad_channels.cuh"
#include "backend/cuda/kernels/layers/recurrent.cuh"
#include "backend/cuda/kernels/layers/regroup.cuh"
#include "backend/cuda/kernels/layers/resize.cuh"
#include "backend/cuda/kernels/layers/window.cuh"
