/* The public calls of a profiler. */
#include "run/profiler.h"

#include "api/predictor.h"

const struct handle_kind profiler_kind = {.name = "profiler", .tag = TAG_PROFILER};

frl_status frl_profiler_create(frl_profiler *out)
{
    FRL_AUTO(profiler) *profiler = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(profiler_create(&profiler));
    return handle_create(&profiler_kind, profiler, &out->id);
}

frl_status frl_profiler_release(frl_profiler profiler)
{
    return handle_release(&profiler_kind, profiler.id);
}

frl_status frl_profiler_totals(frl_profiler profiler, frl_profile_grouping grouping,
                               void (*visit)(void *context, const frl_profile_step *total),
                               void *context)
{
    FRL_PINNED(profiler) *own = NULL;
    frl_profile_step *totals = NULL;
    size_t count = 0;
    REGION_SCOPE(scratch);

    FRL_REQUIRE(visit);
    FRL_CHECK((unsigned)grouping <= FRL_PROFILE_BY_KERNEL, FRL_INVALID_ARGUMENT,
              "there is no grouping %d", grouping);
    FRL_TRY(handle_pin(&profiler_kind, profiler.id, &own));
    FRL_TRY(profiler_sum(own, grouping, &scratch, &totals, &count));
    for (size_t i = 0; i < count; i++)
        visit(context, &totals[i]);
    return FRL_OK;
}

frl_status frl_profiler_save_trace(frl_profiler profiler, const char *path)
{
    FRL_PINNED(profiler) *own = NULL;

    FRL_REQUIRE(path);
    FRL_TRY(handle_pin(&profiler_kind, profiler.id, &own));
    return profiler_save_trace(own, path);
}
