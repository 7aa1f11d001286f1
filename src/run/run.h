/* One run of a program: its partitions (run.c), their plans (steps.c) and control flow
 * (control.c). */
#ifndef FRL_RUN_RUN_H
#define FRL_RUN_RUN_H

#include <ferrule/predictor.h>

#include "base/threads/float_state.h"
#include "base/threads/halt.h"
#include "plan/plan.h"

enum {
    RECENT_PLANS = 8
};

/* Memory that is lent to a segment's outputs (lending.c). All zeros is empty. */
struct loans {
    struct tensor **blocks;
    size_t count;
};

/* As tensor_create, for one of `output_count` outputs. */
frl_status loans_lend(struct loans *loans, size_t output, size_t output_count,
                      const struct view *type, struct tensor **out);
void loans_clear(struct loans *loans);

/* What a predictor keeps between runs. All zeros is empty. Segments take turns in it. */
struct workspace {
    /* By a segment's number: the last one used, which is most often the next. Finding it here takes
     * no lock. */
    struct plan *plans[RECENT_PLANS];
    char *arena;
    size_t arena_bytes;
    struct tensor *device_arena;
    struct queue *queue;
    struct loans loans;
    struct recycler *recycler; /* if the predictor has state */
};

void workspace_clear(struct workspace *workspace, const struct device *device);

struct stop_poll {
    bool (*should_stop)(void *context);
    void *context;
    int64_t next_time; /* 0 before the first check */
    bool has_said_stop;
};

/* Who is told of each step's time. */
struct timing {
    void (*profile)(void *context, const frl_profile_step *step); /* or NULL */
    void *context;
    struct profiler *profiler; /* or NULL */
    struct pool_span *spans;   /* with a profiler: two for each of the device's threads */
};

struct run {
    const struct program *program;
    struct workspace *workspace;
    /* The run is cancelled once the count differs from what it was when the run was asked for. */
    const _Atomic uint32_t *cancellations;
    uint32_t cancellations_before;
    int64_t deadline;
    const struct timing *timing; /* or NULL */
    struct checker *checker;     /* or NULL; see check.h */
    struct stop_poll *poll;      /* or NULL */
    /* What callbacks run in. */
    const struct float_state *host_float_state;
};

/* What the caller wants of one of a partition's outputs. */
struct delivery {
    enum placement placement;
    /* Optional: a plain tensor there that a segment may write directly. It overlaps no other
     * operand; or only `overwritten`, an input at the same address, and then the plan decides.
     * With no destination, that input has room, and the output may be it at a greater length. */
    struct tensor *destination;
    const struct tensor *overwritten;
};

/* FRL_CANCELLED or FRL_TIMEOUT, if the run should stop. */
frl_status run_check(const struct run *run);

/* The same condition, for kernels to heed. */
struct halt run_halt(const struct run *run);

/* What a kernel that heeded `halt` has come to, if it gave `status`. */
frl_status run_outcome(const struct run *run, const struct halt *halt, frl_status status);

/* The time of a step, in a profiled run. */
struct stopwatch {
    int64_t start, nanoseconds;
    struct pool_tally shared;
};

void stopwatch_start(const struct run *run, struct stopwatch *watch);
void stopwatch_stop(const struct run *run, struct stopwatch *watch);
/* The part of a group's time that is one member's, if the shares before it sum to `before`. */
struct stopwatch stopwatch_share(const struct stopwatch *whole, double before, double share);
void run_report(const struct run *run, const struct step *step, const struct stopwatch *watch);

/* Stores a reference in each of `outputs` that is wanted; the caller drops them after a failure
 * too. They may be inputs, constants, or each other. It takes the references to the first
 * `given_count` inputs, so that it can update those that have no other. */
frl_status run_partition(const struct run *run, const struct partition *partition,
                         struct tensor **inputs, size_t given_count,
                         const struct delivery *deliveries, struct tensor **outputs);

/* `operands` are the segment's inputs and then its outputs, NULL where they are not wanted. */
frl_status run_plan(const struct run *run, const struct plan *plan, int64_t growth,
                    struct tensor *const *operands);

/* It may take the references in `inputs`. */
frl_status run_control(const struct run *run, const struct segment *segment, struct tensor **inputs,
                       const struct delivery *deliveries, struct tensor **outputs);

#endif
