/* Reading and writing the public structs that begin with their own size. */
#ifndef FRL_BASE_SIZED_H
#define FRL_BASE_SIZED_H

#include "base/status.h"

/* Fills `own` from the caller's older, newer or NULL struct. Fields that this version does not
 * know must be zero. */
frl_status sized_read(const void *callers, void *own, size_t own_size);

/* Copies as much of `own` as the caller's struct holds, and keeps its size. */
frl_status sized_write(const void *own, size_t own_size, void *callers);

#endif
