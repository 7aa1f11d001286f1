/* What the libraries that stand on the core see of it besides the public headers: handle kinds, the
 * allocator, errors, locks, threads, and the layouts of DLPack and float16. It is not installed,
 * and promises nothing across versions.
 *
 * They call the functions of these headers by their usual names. Those that have state reach the
 * core through one exported table (forward.c); the rest are linked in. */
#ifndef FRL_EXTENSION_EXTENSION_H
#define FRL_EXTENSION_EXTENSION_H

#include <ferrule/ferrule.h>

#include "base/arithmetic.h"
#include "base/containers/buffer.h"
#include "base/containers/map.h"
#include "base/fault.h"
#include "base/files/draft_file.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/sized.h"
#include "base/sync.h"
#include "base/text.h"
#include "tensor/dlpack_layout.h"
#include "tensor/dtype.h"
#include "tensor/minifloat.h"

/* A tensor's handle that is released when it leaves scope. */
#define SCOPED_TENSOR __attribute__((cleanup(scoped_tensor_release))) frl_tensor

static inline void scoped_tensor_release(const frl_tensor *tensor)
{
    frl_tensor_release(*tensor);
}

#endif
