/* Changing a value's storage between float32 and a half type. */
#ifndef FRL_BACKEND_CPU_MOVEMENT_CONVERT_H
#define FRL_BACKEND_CPU_MOVEMENT_CONVERT_H

#include "backend/cpu/lowerings.h"

struct convert_kernels {
    void (*widen)(frl_dtype half, const uint16_t *input, float *output, int64_t count);
    void (*narrow)(frl_dtype half, const float *input, uint16_t *output, int64_t count);
};

ISA_TABLES(convert_kernels)

/* As the back end's plan_copy. */
frl_status cpu_plan_conversion(struct step_request *request);

#endif
