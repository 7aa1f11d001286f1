/* The CPU back end. */
#ifndef FRL_BACKEND_CPU_CPU_H
#define FRL_BACKEND_CPU_CPU_H

#include "backend/backend.h"

/* For the widest instruction set that the CPU has, or the one that FERRULE_ISA names. */
frl_status cpu_backend_select(const struct backend **out);

/* Those that this CPU can run, slowest first; NULL after the last. */
const struct cpu_backend *cpu_backend_usable(size_t index);

#endif
