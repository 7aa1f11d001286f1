/* Tensors as users hold them. */
#ifndef FRL_API_TENSOR_HANDLE_H
#define FRL_API_TENSOR_HANDLE_H

#include "base/handle.h"
#include "tensor/tensor.h"

extern const struct handle_kind tensor_kind;

/* Whether `source` can be written into `destination`; the error says how they differ. */
frl_status tensor_check_writable(const struct tensor *destination, const struct tensor *source);

#endif
