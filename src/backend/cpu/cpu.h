/* The CPU back end. */
#ifndef FRL_BACKEND_CPU_CPU_H
#define FRL_BACKEND_CPU_CPU_H

#include "backend/backend.h"

/* For the widest instruction set that the CPU has, or the one that FERRULE_ISA names. */
frl_status cpu_backend_select(const struct backend **out);

/* The kernel tables that this CPU can run, narrowest first; NULL after the last. */
const struct cpu_kernels *cpu_kernels_usable(size_t index);

#endif
