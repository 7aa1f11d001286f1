/* A profiler's record: the sums of each distinct step, and the events of a trace. */
#ifndef FRL_RUN_PROFILER_H
#define FRL_RUN_PROFILER_H

#include <ferrule/profiler.h>

#include "base/containers/map.h"
#include "base/sync.h"
#include "base/threads/pool.h"

/* One thread's part in one call of a step. */
struct profile_event {
    const frl_profile_step *step;
    int64_t start, end, busy; /* in nanoseconds */
    int32_t thread;           /* the system's id */
    bool is_helper;
};

/* Reference-counted. Its strings and steps stay where they are. */
struct profiler {
    struct object object;
    struct mutex mutex; /* for all below */
    struct region region;
    struct map by_names;
    LIST(frl_profile_step *) steps;
    LIST(struct profile_event) events;
    bool lacked_memory;
};

frl_status profiler_create(struct profiler **out);

/* `spans` has one for each of `threads`, the caller's first, which covers the whole step. */
void profiler_record(struct profiler *profiler, const frl_profile_step *step,
                     const struct pool_span *spans, int threads);

frl_status profiler_sum(struct profiler *profiler, frl_profile_grouping grouping,
                        struct region *region, frl_profile_step **out, size_t *count);

/* trace.c */
frl_status profiler_save_trace(struct profiler *profiler, const char *path);

static inline frl_status profiler_check_whole(const struct profiler *profiler)
{
    FRL_CHECK(!profiler->lacked_memory, FRL_OUT_OF_MEMORY,
              "the profiler ran out of memory in a run");
    return FRL_OK;
}

#endif
