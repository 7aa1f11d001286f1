/* A segment's most recently used plans. Any thread may use it. */
#ifndef FRL_RUNTIME_PLAN_CACHE_H
#define FRL_RUNTIME_PLAN_CACHE_H

#include "runtime/plan.h"

/* It must be cleared before its region is freed. */
frl_status plan_cache_create(struct region *region, size_t capacity, struct plan_cache **out);
void plan_cache_clear(struct plan_cache *cache);

/* Leaves in `*out` a reference to the plan for the segment's inputs and placements, made now if
 * need be. `*out` may hold one to an earlier plan of the same model, which is tried first. */
frl_status plan_cache_get(const struct program *program, const struct stage *stage,
                          struct tensor *const *inputs, const struct output_wish *wishes,
                          struct plan **out);

#endif
