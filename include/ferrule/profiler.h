/* Finding a slow node: the steps of runs, their totals, and a trace of them. */
#ifndef FERRULE_PROFILER_H
#define FERRULE_PROFILER_H

#include <ferrule/device.h>

/* One kernel call of a profiled run. The strings are good during the callback. */
typedef struct frl_profile_step {
    size_t size;
    const char *node;   /* its name in the file */
    const char *op;     /* "Conv", or a fusion such as "FusedConv" */
    const char *kernel; /* "portable", or the tuned kernel's name */
    const char *shape;  /* of its first output, as "[1,1000]" */
    frl_device_type device_type;
    double seconds;
    double flops; /* 0 where it is not counted */
    /* The pieces of its work that the device's threads shared; 1 if the caller worked alone. In a
     * profiler's totals it is the most that one call had, and not a sum. */
    int64_t pieces;
    double serial_seconds; /* the part of `seconds` in which the caller worked alone */
    uint64_t calls;        /* 1; or in a profiler's totals, as many as were summed */
} frl_profile_step;

typedef struct frl_profiler {
    uint64_t id;
} frl_profiler;

/* Give it to runs as the option `profiler`: those of any models, on any threads, at once. */
FRL_API frl_status frl_profiler_create(frl_profiler *out);
FRL_API frl_status frl_profiler_release(frl_profiler profiler);

/* Steps come in the order in which each first ran. The others go from the costliest down. */
typedef enum frl_profile_grouping {
    FRL_PROFILE_BY_STEP = 0,
    FRL_PROFILE_BY_NODE = 1,
    FRL_PROFILE_BY_OPERATOR = 2,
    FRL_PROFILE_BY_KERNEL = 3
} frl_profile_grouping;

/* Calls `visit` with the sums of each group so far. A string in which its steps differ is "". */
FRL_API frl_status frl_profiler_totals(frl_profiler profiler, frl_profile_grouping grouping,
                                       void (*visit)(void *context, const frl_profile_step *total),
                                       void *context);

/* Writes the steps in Chrome's trace format, which Perfetto opens, with a row for each thread. It
 * holds the first million events. The file appears whole or not at all. */
FRL_API frl_status frl_profiler_save_trace(frl_profiler profiler, const char *path);

#endif
