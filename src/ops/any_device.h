/* Marks the functions that a portable kernel and a GPU's share. Their headers are both C and CUDA
 * C++, and so include nothing of the core but each other. */
#ifndef FRL_OPS_ANY_DEVICE_H
#define FRL_OPS_ANY_DEVICE_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define ANY_DEVICE __device__ inline
#else
#define ANY_DEVICE static inline
#endif

#endif
