/* Ferrule: a neural-network inference runtime for programs that stay up.
 *
 * Rules that hold for every function, unless it says otherwise:
 *  - Any thread may call it at any time, also from an exit handler or a callback.
 *  - It returns a status. After a failure frl_last_error() names the cause, no handle was made, and
 *    `out` is as it was: start handles at {0}, and a release of all is right on every path.
 *  - A bad parameter gives FRL_INVALID_ARGUMENT, and any allocation may give FRL_OUT_OF_MEMORY.
 *  - A released, forged or wrong-kind handle gives FRL_STALE_HANDLE. Releasing id 0 does nothing.
 *  - A handle received through an `out` parameter is the caller's to release, in any order. One
 * that is passed in stays the caller's, and what needs it keeps it alive. A release does not wait
 * for the calls that use the handle.
 *  - Strings, arrays and options are not used after the call. A callback's context must be good for
 *    as long as the call or the queued job lasts; or, if a handle was made with it, any call or job
 *    on that handle.
 *  - The elements of a tensor are plain memory: order the writes to them as you would any others.
 *  - Structs that begin with `size` can grow: start them with FRL_SIZED(type). Zero means the
 *    default in every field, and a NULL options pointer means all defaults.
 *  - Enums can grow too, so give a switch on one a default.
 */
#ifndef FERRULE_FERRULE_H
#define FERRULE_FERRULE_H

#include <ferrule/check.h>
#include <ferrule/comm.h>
#include <ferrule/device.h>
#include <ferrule/dlpack.h>
#include <ferrule/eager.h>
#include <ferrule/library.h>
#include <ferrule/model.h>
#include <ferrule/npy.h>
#include <ferrule/operator.h>
#include <ferrule/predictor.h>
#include <ferrule/profiler.h>
#include <ferrule/state.h>
#include <ferrule/stream.h>
#include <ferrule/tensor.h>

#endif
