/* Where a handle was made, for FERRULE_DEBUG=leaks. */
#ifndef FRL_BASE_ORIGIN_H
#define FRL_BASE_ORIGIN_H

#include <stdbool.h>

bool origin_enabled(void);

/* The calling stack, or NULL if it is not asked for or cannot be had. */
struct origin *origin_capture(void);
void origin_print(const struct origin *origin);
void origin_free(struct origin *origin);

#endif
