/* The ways to plan operators that move or resample elements. */
#ifndef FRL_BACKEND_CPU_MOVEMENT_PLANS_H
#define FRL_BACKEND_CPU_MOVEMENT_PLANS_H

#include "backend/cpu/lowerings.h"

frl_status cpu_plan_append(struct step_request *request);
frl_status cpu_plan_append_cache(struct step_request *request);
frl_status cpu_plan_blocks(struct step_request *request);
frl_status cpu_plan_concat(struct step_request *request);
frl_status cpu_plan_deformed_windows(struct step_request *request);
frl_status cpu_plan_gather(struct step_request *request);
frl_status cpu_plan_gather_slices(struct step_request *request);
frl_status cpu_plan_grid_sample(struct step_request *request);
frl_status cpu_plan_growing_copy(struct step_request *request);
frl_status cpu_plan_lookup(struct step_request *request);
frl_status cpu_plan_pad(struct step_request *request);
frl_status cpu_plan_resize(struct step_request *request);
frl_status cpu_plan_roi_align(struct step_request *request);
frl_status cpu_plan_tile(struct step_request *request);

#endif
