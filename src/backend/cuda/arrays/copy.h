/* Copies and fills. */
#ifndef FRL_BACKEND_CUDA_ARRAYS_COPY_H
#define FRL_BACKEND_CUDA_ARRAYS_COPY_H

#include "backend/cuda/arrays/launches.h"

/* The shapes are equal. The stored types are too, or are both of GPU_FLOATS. */
frl_status add_copy(struct step_request *request, struct array destination, struct array source);

/* Sets all of a dense array to the element at `value`, or to zeros for NULL. An element has at most
 * 8 bytes. */
frl_status add_fill(struct step_request *request, struct array destination, const void *value);

#endif
