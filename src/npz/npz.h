/* What the command calls in the plug-in that reads NumPy's .npz archives. */
#ifndef FRL_NPZ_NPZ_H
#define FRL_NPZ_NPZ_H

#include <ferrule/tensor.h>

/* Calls `take` for each array, with its key. That takes over the tensor, also when it fails. */
FRL_API frl_status frl_private_read_npz(const char *path,
                                        frl_status (*take)(void *context, const char *name,
                                                           frl_tensor tensor),
                                        void *context);

#endif
