/* Copies between arrays. */
#ifndef FRL_BACKEND_CUDA_ARRAYS_COPY_H
#define FRL_BACKEND_CUDA_ARRAYS_COPY_H

#include "backend/cuda/arrays/launches.h"

/* The shapes are equal. The stored types are too, or are both of GPU_FLOATS. */
frl_status add_copy(struct step_request *request, struct array destination, struct array source);

#endif
