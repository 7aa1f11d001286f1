/* The step that calls an operator's portable kernel. */
#ifndef FRL_BACKEND_CPU_PORTABLE_H
#define FRL_BACKEND_CPU_PORTABLE_H

#include "backend/backend.h"

/* Accepts any node. */
frl_status plan_portable(struct step_request *request);

/* The same under a name of its own, for an operator whose portable kernel is the fast one. Half
 * types stay as input 0 is stored, unless the operator widens them. */
frl_status plan_portable_as(struct step_request *request, const char *name);

#endif
