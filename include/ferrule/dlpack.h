/* Sharing tensors with other libraries through DLPack 1.x, with no copy. */
#ifndef FERRULE_DLPACK_H
#define FERRULE_DLPACK_H

#include <ferrule/tensor.h>

struct DLManagedTensorVersioned;

/* Takes over `managed`, whose deleter is called when Ferrule no longer uses it; after a failure it
 * is still the caller's. `device` must be the GPU that the data is on, and is ignored for host
 * data. The call waits for that GPU's legacy default stream, so ask the producer to order its work
 * there: in Python, `__dlpack__(stream=1)`. */
FRL_API frl_status frl_tensor_from_dlpack(frl_device device,
                                          struct DLManagedTensorVersioned *managed,
                                          frl_tensor *out);

/* The caller must call the result's deleter once; until then it keeps the tensor's memory alive.
 * What a returned run or wait has written is complete, so a consumer may read it on any stream. The
 * deleter waits for a GPU's legacy default stream; work on any other must have finished by then. */
FRL_API frl_status frl_tensor_to_dlpack(frl_tensor tensor, struct DLManagedTensorVersioned **out);

#endif
