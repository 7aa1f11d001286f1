/* The kernels for image layers, as one module. */
#include "backend/cuda/kernels/layers/pad_channels.cuh"
#include "backend/cuda/kernels/layers/resize.cuh"
#include "backend/cuda/kernels/layers/window.cuh"
