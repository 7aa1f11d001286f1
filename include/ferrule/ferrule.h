/* Ferrule: a neural-network inference runtime for programs that stay up.
 *
 * Rules that hold for every function, unless it says otherwise:
 *  - Any thread may call it at any time, also from an exit handler or a callback.
 *  - It returns a status. After a failure frl_last_error() names the cause, and no handle was made.
 *  - A released, forged or wrong-kind handle gives FRL_STALE_HANDLE. Releasing id 0 does nothing.
 *  - A handle received through an `out` parameter is the caller's to release, in any order.
 *  - Structs that begin with `size` can grow: start them with FRL_SIZED(type). Zero means the
 *    default in every field, and a NULL options pointer means all defaults.
 */
#ifndef FERRULE_FERRULE_H
#define FERRULE_FERRULE_H

#include <ferrule/comm.h>
#include <ferrule/device.h>
#include <ferrule/dlpack.h>
#include <ferrule/eager.h>
#include <ferrule/library.h>
#include <ferrule/model.h>
#include <ferrule/npy.h>
#include <ferrule/predictor.h>
#include <ferrule/stream.h>
#include <ferrule/tensor.h>

#endif
