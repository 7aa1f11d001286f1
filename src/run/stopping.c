/* Whether a run should stop: between its steps, and within one. */
#include "base/sync.h"
#include "run/run.h"

static bool is_told_to_stop(const struct run *run)
{
    const int64_t interval = 20000000;
    struct stop_poll *poll = run->poll;
    int64_t now = clock_now();

    if (poll->next_time == 0)
        poll->next_time = now + interval;
    if (poll->has_said_stop || now < poll->next_time)
        return poll->has_said_stop;
    BUDGET_SCOPE(NULL);
    HALT_SCOPE(NULL);
    HOST_FLOAT_STATE_SCOPE(run->host_float_state);
    poll->has_said_stop = poll->should_stop(poll->context);
    poll->next_time = clock_now() + interval;
    return poll->has_said_stop;
}

static bool is_cancelled(const struct run *run)
{
    return atomic_load_explicit(run->cancellations, memory_order_relaxed) !=
           run->cancellations_before;
}

static bool is_late(const struct run *run)
{
    return run->deadline != NO_DEADLINE && clock_now() >= run->deadline;
}

frl_status run_check(const struct run *run)
{
    FRL_CHECK(!run->poll || !is_told_to_stop(run), FRL_CANCELLED, "the run was told to stop");
    FRL_CHECK(!is_cancelled(run), FRL_CANCELLED, "the run was cancelled");
    FRL_CHECK(!is_late(run), FRL_TIMEOUT, "the run passed its deadline");
    return FRL_OK;
}

static bool should_halt(const void *context, bool is_owner)
{
    const struct run *run = context;

    return (is_owner && run->poll && is_told_to_stop(run)) || is_cancelled(run) || is_late(run);
}

struct halt run_halt(const struct run *run)
{
    return (struct halt){should_halt, run};
}

frl_status run_outcome(const struct run *run, const struct halt *halt, frl_status status)
{
    if (!atomic_load_explicit(&halt->has_come, memory_order_relaxed))
        return status;
    FRL_TRY(run_check(run));
    return FRL_FAIL(FRL_CANCELLED, "the process forked while other threads worked on this run");
}
